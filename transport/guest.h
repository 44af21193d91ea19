/* Opens the ways to the ranks of other jobs, and takes leave of them. */
#pragma once

#include "transport/fabric/fabric.h"
#include "transport/node/memory.h"

/* What a process tells those that it meets. */
struct guest_card {
    struct peer_identity identity;
    struct node_place mailbox;
    struct arena_address door;
};

/* Returns the door, for guest_admit to close. */
int guest_write_card(struct guest_card *card);
/* Collective over two groups, of which one is the first. The cards are our group's and then the other's. It
 * finds each one's peer, and maps the mailboxes on this node. */
void guest_admit(const struct guest_card *cards, int ours, int all, bool first, int door, int *peers);
/* We may send to the peer after this. The alias is our number among its peers, or -1 if it has told us
 * before. The address is NULL if no fabric is needed. */
void guest_reach(int peer, int alias, const struct fabric_address *address);

/* It has finished, all that it sent has been handled, and no task is left for it. */
bool guest_has_left(int peer);

void guests_start(void);
/* Returns once the guests have all that we sent, and know that we will go. */
void guests_take_leave(void);
void guests_finish(void);
