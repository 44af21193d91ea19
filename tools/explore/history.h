/* The events of one run, what each needed and touched, and the races among them.
 *
 * Events are numbered from 1, so 0 stands for one that has not happened. */
#ifndef EXPLORE_HISTORY_H
#define EXPLORE_HISTORY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Names an action or a place in the same way in every run, and so holds no address. */
typedef uint64_t name_t;

enum name_kind {
    ACTION_STEP = 1,
    ACTION_LAND,
    ACTION_SHOW,
    ACTION_GRANT,
    ACTION_RELEASE,
    ACTION_MATCH,
    ACTION_BUFFER,
    ACTION_INSIST,
    PLACE_MEMORY,
    PLACE_LOCK,
    PLACE_EXPOSURE,
    PLACE_TRANSFER,
    PLACE_MAILBOX,
};

static inline name_t name_of(enum name_kind kind, int rank, int other, unsigned serial)
{
    return (name_t)kind << 56 | (name_t)rank << 44 | (name_t)other << 32 | serial;
}

/* Two touches of the same bytes conflict if one does what the other minds. Each bit is a kind of change. */
struct touch {
    name_t place;
    uint64_t low, high, does, minds;
    bool presumed; /* a load that the program may have made, and that would be a data race if it conflicts */
};
#define ANY_CHANGE UINT64_MAX

struct footprint {
    struct touch *touches;
    size_t count;
};
bool footprints_conflict(const struct footprint *a, const struct footprint *b, bool with_presumed);
/* Whether presumed touches make races. */
extern bool history_presumes;

struct event {
    name_t action;
    int rank;
    struct footprint footprint;
    struct cause *causes;
    bool fruitful; /* it changed what another rank, or a later round of a loop, could see */
    /* It is in a round of a polling loop that found nothing, and so might as well not have happened: no later
     * event races with it. The first such round still races with earlier ones, to find what else it can see.
     */
    bool in_vain, repeats;
    int rival; /* of an event that is only supposed: the one that took its place, or 0 */
};

/* Zeroed, and freed by the next history_clear. */
void *history_allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void history_clear(void);

int history_length(void);
struct event *history_event(int number);
/* Begins the next event. The calls below describe the latest one. */
int history_begin(name_t action, int rank);
/* Begins one that did not happen, but might have in another order. No real one may follow. */
void history_suppose(name_t action, int rank, int rival);
void history_touch(struct touch touch);
/* A touch of a place as a whole. */
void history_read(name_t place);
void history_change(name_t place);
void history_fruitful(void);

/* Conditions are written once, with this. It says whether that event has happened, and within
 * history_because it also makes it a cause of the latest one. */
bool after(int event);
#define history_because(condition) (history_record(true), (void)(condition), history_record(false))
void history_record(bool on);
/* The release of a lock: it comes before the latest event, but need not have. */
void history_handed_over_by(int event);

/* An order in which a race goes the other way: before `event`, one of these actions must be tried. The first
 * `leading` of them lead towards the other event of the race. */
struct reversal {
    int event;
    const name_t *actions;
    size_t count, leading;
};
void history_each_race(void (*visit)(const struct reversal *reversal));

#endif
