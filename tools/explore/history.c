/* Races are found as in source-set partial order reduction: two events race if they conflict and nothing else
 * orders them. The other order begins with the events between them that do not depend on the first. */
#include "tools/explore/history.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/runtime.h"

enum { EXACT_TOUCHES = 64, WORD_BITS = 64 };

struct cause {
    int event;
    bool by_chance;
    struct cause *next;
};

static struct block {
    _Alignas(max_align_t) struct block *next;
} * blocks;
static struct event *events;
static int length, real_length;
static bool recording;
bool history_presumes;

/* For each event, the set of those that happen before it. */
static uint64_t *pasts;
static size_t words;

void *history_allocate(size_t count, size_t size)
{
    struct block *block = runtime_alloc(1, sizeof *block + count * size);
    block->next = blocks;
    blocks = block;
    return block + 1;
}

void history_clear(void)
{
    for (int i = 1; i <= length; i++)
        free(events[i].footprint.touches);
    for (struct block *next; blocks; blocks = next) {
        next = blocks->next;
        free(blocks);
    }
    length = real_length = 0;
}

int history_length(void)
{
    return real_length;
}

struct event *history_event(int number)
{
    return &events[number];
}

void history_suppose(name_t action, int rank, int rival)
{
    length++;
    if (!(length & (length - 1)))
        events = runtime_realloc(events, 2 * (size_t)length, sizeof *events);
    events[length] = (struct event){.action = action, .rank = rank, .rival = rival};
}

int history_begin(name_t action, int rank)
{
    history_suppose(action, rank, 0);
    return real_length = length;
}

/* The blocks of a long datatype are merged, which can only add conflicts. */
void history_touch(struct touch touch)
{
    struct footprint *footprint = &events[length].footprint;
    struct touch *last = footprint->count >= EXACT_TOUCHES ? &footprint->touches[footprint->count - 1] : NULL;
    if (last && last->place == touch.place) {
        *last = (struct touch){touch.place,
                               last->low < touch.low ? last->low : touch.low,
                               last->high > touch.high ? last->high : touch.high,
                               last->does | touch.does,
                               last->minds | touch.minds,
                               last->presumed && touch.presumed};
        return;
    }
    footprint->touches = runtime_realloc(footprint->touches, footprint->count + 1, sizeof touch);
    footprint->touches[footprint->count++] = touch;
}

void history_read(name_t place)
{
    history_touch((struct touch){place, 0, 1, 0, ANY_CHANGE, false});
}

/* Such changes may come in any order among themselves. */
void history_change(name_t place)
{
    history_touch((struct touch){place, 0, 1, ANY_CHANGE, 0, false});
    history_fruitful();
}

void history_fruitful(void)
{
    events[length].fruitful = true;
}

static void add_cause(int event, bool by_chance)
{
    if (!event || event == length)
        return;
    struct cause *cause = history_allocate(1, sizeof *cause);
    *cause = (struct cause){event, by_chance, events[length].causes};
    events[length].causes = cause;
}

bool after(int event)
{
    if (recording)
        add_cause(event, false);
    return event;
}

void history_record(bool on)
{
    recording = on;
}

void history_handed_over_by(int event)
{
    add_cause(event, true);
}

bool footprints_conflict(const struct footprint *a, const struct footprint *b, bool with_presumed)
{
    for (size_t i = 0; i < a->count; i++) {
        for (size_t k = 0; k < b->count; k++) {
            const struct touch *x = &a->touches[i], *y = &b->touches[k];
            if (x->place == y->place && x->low < y->high && y->low < x->high &&
                ((x->does & y->minds) || (y->does & x->minds)) &&
                (with_presumed || !(x->presumed || y->presumed)))
                return true;
        }
    }
    return false;
}

static uint64_t *past_of(int event)
{
    return pasts + (size_t)event * words;
}

static bool precedes(int earlier, int later)
{
    return past_of(later)[earlier / WORD_BITS] >> earlier % WORD_BITS & 1;
}

static void order(int earlier, int later)
{
    for (int i = 0; i <= earlier / WORD_BITS; i++)
        past_of(later)[i] |= past_of(earlier)[i];
    past_of(later)[earlier / WORD_BITS] |= UINT64_C(1) << earlier % WORD_BITS;
}

static void order_causes(int event, bool by_chance)
{
    for (const struct cause *cause = events[event].causes; cause; cause = cause->next)
        if (cause->by_chance == by_chance)
            order(cause->event, event);
}

static bool has_past_in(int event, const uint64_t *set)
{
    for (int i = 0; i <= event / WORD_BITS; i++)
        if (past_of(event)[i] & set[i])
            return true;
    return false;
}

static void reverse(int first, int second, void (*visit)(const struct reversal *reversal))
{
    uint64_t *ahead = runtime_alloc(words, sizeof *ahead); /* the events that may go before the first */
    name_t *actions = runtime_alloc((size_t)(second - first), sizeof *actions);
    struct reversal reversal = {first, actions, 0, 0};
    for (int event = first + 1; event <= second; event++) {
        if (event < second && (event > real_length || precedes(first, event)))
            continue;
        if (!has_past_in(event, ahead)) {
            actions[reversal.count++] = events[event].action;
            if (event == second || precedes(event, second)) {
                actions[reversal.count - 1] = actions[reversal.leading];
                actions[reversal.leading++] = events[event].action;
            }
        }
        ahead[event / WORD_BITS] |= UINT64_C(1) << event % WORD_BITS;
    }
    visit(&reversal);
    free(actions);
    free(ahead);
}

void history_each_race(void (*visit)(const struct reversal *reversal))
{
    words = (size_t)length / WORD_BITS + 1;
    pasts = runtime_alloc(((size_t)length + 1) * words, sizeof *pasts);
    int *rivals = runtime_alloc((size_t)length + 1, sizeof *rivals);
    for (int event = 1; event <= length; event++) {
        const struct event *this = &events[event];
        size_t count = 0;
        order_causes(event, false);
        if (this->rival && !precedes(this->rival, event))
            rivals[count++] = this->rival;
        /* From the latest down, so that a conflict which another one implies is no race. */
        const int latest = event <= real_length ? event - 1 : real_length;
        for (int other = this->footprint.count && !this->repeats ? latest : 0; other > 0; other--) {
            if (!events[other].in_vain && !precedes(other, event) &&
                footprints_conflict(&events[other].footprint, &this->footprint, history_presumes)) {
                rivals[count++] = other;
                order(other, event);
            }
        }
        order_causes(event, true);
        while (count)
            reverse(rivals[--count], event, visit);
    }
    free(rivals);
    free(pasts);
}
