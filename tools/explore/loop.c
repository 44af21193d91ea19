#include "tools/explore/loop.h"

#include "tools/explore/action.h"
#include "tools/explore/epoch.h"
#include "tools/explore/options.h"
#include "tools/explore/rank.h"

bool loops_were_cut;

static struct streak {
    int since; /* its first event */
    struct visit {
        uint64_t signature;
        long count;
        int first, second; /* the events that came to it */
        struct visit *next;
    } * visits;
    bool polls;
    int fewest_locks, idle_steps;
} streaks[MOST_RANKS];

void loops_clear(void)
{
    memset(streaks, 0, sizeof streaks);
}

static void begin_streak(int rank, int since)
{
    streaks[rank] = (struct streak){.since = since, .fewest_locks = INT32_MAX};
}

static bool has_looked_at(int rank, const struct event *change)
{
    for (int number = streaks[rank].since; number && number < history_length(); number++) {
        const struct event *event = history_event(number);
        if (event->rank == rank && footprints_conflict(&event->footprint, &change->footprint, true))
            return true;
    }
    return false;
}

static void note_life(void)
{
    for (int rank = 0; rank < rank_count; rank++)
        streaks[rank].idle_steps = 0;
}

void loops_note_event(void)
{
    const int number = history_length();
    struct event *event = history_event(number);
    struct streak *own = &streaks[event->rank];
    const bool steps = kind_of(event->action) == ACTION_STEP;
    event->in_vain = event->repeats = own->polls && !event->fruitful;
    if (event->repeats)
        own->idle_steps += steps;
    else
        note_life();
    if (own->visits && locks_held(event->rank) < own->fewest_locks)
        own->fewest_locks = locks_held(event->rank);
    for (int rank = 0; event->fruitful && rank < rank_count; rank++)
        if (rank == event->rank || has_looked_at(rank, event))
            begin_streak(rank, number);
}

static bool looks(const struct event *event)
{
    for (size_t i = 0; kind_of(event->action) != ACTION_GRANT && i < event->footprint.count; i++)
        if (!event->footprint.touches[i].presumed)
            return true;
    return false;
}

/* If a round looks more than once, a change between its looks matters, so the first one is not in vain. */
static void take_for_polling(int rank, const struct visit *visit)
{
    int count = 0;
    for (int number = visit->first + 1; number <= visit->second; number++)
        count += history_event(number)->rank == rank && looks(history_event(number));
    streaks[rank].polls = true;
    for (int number = (count > 1 ? visit->second : visit->first) + 1; number <= history_length(); number++) {
        struct event *event = history_event(number);
        event->in_vain |= event->rank == rank;
        event->repeats |= event->rank == rank && number > visit->second;
    }
}

void loop_note_stop(int rank, uint64_t signature, bool is_opaque)
{
    struct streak *streak = &streaks[rank];
    struct visit *visit = streak->visits;
    while (visit && visit->signature != signature)
        visit = visit->next;
    if (!visit && streak->polls) { /* it has left the loop by itself */
        history_event(history_length())->in_vain = history_event(history_length())->repeats = false;
        begin_streak(rank, history_length());
        note_life();
    }
    if (!visit) {
        visit = history_allocate(1, sizeof *visit);
        *visit = (struct visit){.signature = signature, .first = history_length(), .next = streak->visits};
        streak->visits = visit;
    }
    if (++visit->count == 2) {
        visit->second = history_length();
        streak->fewest_locks = locks_held(rank); /* what came before the loop does not count */
    }
    if (!streak->polls && visit->count > (is_opaque ? 1 : options.polls)) {
        take_for_polling(rank, visit);
        loops_were_cut |= !is_opaque;
    }
}

void loop_note_spin(int rank)
{
    begin_streak(rank, history_length());
    streaks[rank].polls = true;
}

bool loop_may_rest(int rank)
{
    return streaks[rank].polls && locks_held(rank) <= streaks[rank].fewest_locks;
}

int loop_idle_steps(int rank)
{
    return streaks[rank].idle_steps;
}
