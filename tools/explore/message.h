/* Messages, those of collectives too, which the explorer matches and carries itself. */
#ifndef EXPLORE_MESSAGE_H
#define EXPLORE_MESSAGE_H

#include "tools/explore/action.h"
#include "tools/explore/note.h"

void messages_clear(void);
/* A NOTE_TRANSFER or NOTE_WANTED. */
void message_note(int rank, const struct note *note);
void messages_offer(struct actions *actions);

/* Whether the rank's stop names any transfer; and whether there is news that it could take. */
bool messages_are_wanted(int rank);
bool messages_have_news(int rank);
/* Hands over that news. A call that only `looks` would have returned without it. */
void messages_deliver(int rank, bool looks);
/* False if it is too late. */
bool message_cancel(int rank, const void *object);

/* At the end of a run: the other messages that each receive might have taken. */
void matches_suppose(void);

#endif
