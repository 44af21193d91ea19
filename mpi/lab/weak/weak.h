/* Weak mode: the least helpful implementation that the standard allows. What its files use of each other. */
#pragma once

#include "mpi/lab/tool.h"

struct weak_window {
    struct window *win;
    /* delay.c */
    struct delayed *list; /* in the order of issue */
    size_t count, room, operations;
    bool busy;                         /* a thread is carrying operations out, and no flush may return */
    int error;                         /* of one of those, for the next call that completes */
    size_t staged;                     /* how many of the list are complete locally, or notify */
    size_t notifying;                  /* how many of those notify */
    uint64_t staged_since;             /* when the first of those was */
    struct weak_window *next_to_drain; /* among the windows that have any */
    bool holding;                      /* one of the list holds its target's gate */
    uint64_t *gates_seen;              /* piece.c, for each rank */
    /* epoch.c */
    bool posts_owed;
    uint64_t fences, barriers_owed;
    uint64_t *fences_seen; /* that each peer is known to have entered */
};

/* choice.c. A place in the program that issues operations. */
struct weak_site;
struct weak_site *choice_site(enum link_action action);
/* The site's next random number. */
uint64_t choice_next(struct weak_site *site);
/* Whether the operation that drew this number goes at once. */
bool choice_is_hasty(uint64_t choice);
/* Whether the site's next operation is to be slowed down in that way. */
enum choice_turn { TURN_PAUSE, TURN_LONG_PAUSE, TURN_SPLIT, TURN_HOLD, TURN_KINDS };
bool choice_is_due(struct weak_site *site, enum choice_turn kind);
/* Lets the other ranks act before an operation goes: for long, if a later one has gone before it. */
void choice_wait(uint64_t choice, bool overtaken);
enum {
    LONG_PAUSE_NS = 10000000
}; /* another rank can see an update and act on it, with its own short pauses */

/* piece.c. False if the gate is retired. */
bool piece_take_gate(struct weak_window *weak, struct link *link);
void piece_leave_gate(struct weak_window *weak, struct link *link);
int piece_issue(const struct rma_op *op, struct weak_site *site, uint64_t choice);

/* delay.c: carries out what the call completes, and gives the first error since the last such call. */
int delay_complete(const struct rma_sync *sync);

/* epoch.c: what a fence or a start did not wait for, an operation must. */
void epoch_await_target(struct window *win, struct rma_target *target);
/* On a control word. Gives its earlier value. */
uint64_t weak_atomic(struct link *link, size_t word, enum link_action action, uint64_t operand,
                     uint64_t expected);
