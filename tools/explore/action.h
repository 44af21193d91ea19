/* What could happen next in a run. */
#ifndef EXPLORE_ACTION_H
#define EXPLORE_ACTION_H

#include "tools/explore/history.h"

/* Unless a race asks for another order, the lowest goes first. */
enum reluctance {
    ACTION_READY,
    ACTION_POLLS,    /* one more round of a polling loop */
    ACTION_OPTIONAL, /* an implementation may do it, or wait: if nothing else is left, that is a deadlock */
    ACTION_POLLS_ON, /* the same loop, when it has long been in vain */
};

struct action {
    name_t name;
    int rank;
    enum reluctance reluctance;
    void (*perform)(void *subject); /* within its event */
    void *subject;
    bool in_vain; /* it goes on with a polling loop, for which nothing has changed */
};

struct actions {
    struct action *items;
    size_t count;
};

void actions_add(struct actions *actions, struct action action);

static inline enum name_kind kind_of(name_t name)
{
    return (enum name_kind)(name >> 56);
}

#endif
