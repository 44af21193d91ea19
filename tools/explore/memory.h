/* The memory that the ranks have exposed. */
#ifndef EXPLORE_MEMORY_H
#define EXPLORE_MEMORY_H

#include "tools/explore/window.h"

/* The kinds of change, for a touch. An update's is the bit of its action. */
#define CHANGE_BY(action) (UINT64_C(1) << (action))
#define CHANGE_STORE CHANGE_BY(LINK_PUT)
/* A fetching update first changes what other updates see, and later what gets and loads do. */
#define CHANGE_HIDDEN CHANGE_BY(0)
#define CHANGE_SHOWN CHANGE_BY(LINK_ACTIONS)

struct block {
    int rank;
    struct win *win;
    uint64_t address;
    size_t size;
};

void memory_clear(void);
void memory_note(int rank, const struct note *note);
/* An address of 0 stands for all of the window's. */
void memory_withdraw(int rank, const struct win *win, uint64_t address);
bool memory_is_within_reach(int rank);
/* The address of a rank's notification counter. */
uint64_t memory_counter(const struct win *win, int rank, int index);

/* Both give false if some of the block is not exposed. */
bool memory_read(struct block block, char *to);
bool memory_write(struct block block, const char *from);
void memory_touch(struct block block, uint64_t does, uint64_t minds);

/* The rank may have read its counters, and then what they announce. */
void memory_note_look(int rank);
/* The rank's own code has run. Its stores show in the memory. Its loads do not, so it may have read all.
 * That is only presumed, unless it `polls` in one of the ways that MPI allows beside RMA. */
void memory_note_code(int rank, bool polls);

#endif
