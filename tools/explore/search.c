/* A depth-first search that keeps no state of the program: each run starts it again, and follows the path as
 * far as the latest point with an untried action. Races say which actions must be tried. One that has been
 * tried sleeps in the later branches until something conflicts with it, so no order is run twice.
 *
 * A run's key lists where it left the usual choice: pairs of a depth and an action's place on offer. */
#include "tools/explore/search.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/runtime.h"
#include "tools/explore/job.h"
#include "tools/explore/options.h"
#include "tools/explore/rank.h"
#include "tools/explore/run.h"

/* After so many events in a row another rank has its turn, or a loop with effects could keep it out. */
enum { LONGEST_TURN = 200, MOST_EVENTS = 20000, MOST_PATIENCE = 8, NONE = -1 };

struct point {
    size_t count;
    struct option {
        name_t name;
        enum { UNWANTED, WANTED, ASLEEP } state;
        struct footprint footprint; /* of one that sleeps */
        bool in_vain;
    } * options;
    int taken, usual;
};

static struct point *path;
static size_t depth; /* how many points the path has */
static struct actions actions;
static int last_rank, turn_length;

static void forget_from(size_t kept)
{
    for (; depth > kept; depth--) {
        for (size_t i = 0; i < path[depth - 1].count; i++)
            free(path[depth - 1].options[i].footprint.touches);
        free(path[depth - 1].options);
    }
}

static void put_to_sleep(struct option *option, const struct footprint *footprint)
{
    option->state = ASLEEP;
    option->footprint.count = footprint->count;
    option->footprint.touches =
        runtime_realloc(option->footprint.touches, footprint->count + 1, sizeof(struct touch));
    if (footprint->count)
        memcpy(option->footprint.touches, footprint->touches, footprint->count * sizeof(struct touch));
}

static struct option *option_named(const struct point *point, name_t name)
{
    for (size_t i = 0; i < point->count; i++)
        if (point->options[i].name == name)
            return &point->options[i];
    return NULL;
}

/* The rank that went last goes on, so that a polling loop shows itself before anything disturbs it. */
static int preferred(const struct point *point, int except)
{
    int best = NONE, best_cost = 0;
    const int first = last_rank + (turn_length >= LONGEST_TURN);
    for (int i = 0; i < (int)actions.count; i++) {
        const struct action *action = &actions.items[i];
        const int cost =
            (int)action->reluctance * rank_count + (action->rank + rank_count - first) % rank_count;
        if (i != except && kind_of(action->name) != ACTION_INSIST &&
            (!point || point->options[i].state != ASLEEP) && (best == NONE || cost < best_cost)) {
            best = i;
            best_cost = cost;
        }
    }
    return best;
}

static bool perform(int index)
{
    const struct action *action = &actions.items[index];
    turn_length = action->rank == last_rank ? turn_length + 1 : 0;
    last_rank = action->rank;
    return run_perform(action);
}

static bool start(void)
{
    last_rank = turn_length = 0;
    return run_start();
}

static const struct event *event_at(size_t at)
{
    return history_event((int)at + rank_count + 1); /* the ranks' first steps are no choice */
}

/* Of an action that sleeps on at a new point, or NULL. A polling loop's rounds wake it only until they turn
 * out to be in vain. */
static const struct footprint *sleeps_on(name_t name, size_t at)
{
    while (at-- > 0) {
        const struct option *old = option_named(&path[at], name);
        const struct event *event = event_at(at);
        if (event->action == name)
            return NULL;
        if (old && old->state == ASLEEP)
            return event->in_vain ||
                           !footprints_conflict(&old->footprint, &event->footprint, history_presumes)
                       ? &old->footprint
                       : NULL;
        if (!event->in_vain)
            return NULL;
    }
    return NULL;
}

static struct point *extend_path(void)
{
    path = runtime_realloc(path, depth + 1, sizeof *path);
    struct point *point = &path[depth++];
    *point = (struct point){actions.count, runtime_alloc(actions.count, sizeof *point->options), NONE,
                            preferred(NULL, NONE)};
    for (size_t i = 0; i < actions.count; i++) {
        const struct action *action = &actions.items[i];
        struct option *option = &point->options[i];
        const struct footprint *footprint = sleeps_on(action->name, depth - 1);
        option->name = action->name;
        option->in_vain = action->in_vain;
        if (footprint)
            put_to_sleep(option, footprint);
        else if (kind_of(action->name) == ACTION_INSIST)
            option->state = WANTED;
    }
    point->taken = preferred(point, NONE);
    /* A rank that polls in vain wakes nothing that sleeps. */
    if (point->taken != NONE && actions.items[point->taken].reluctance == ACTION_POLLS_ON &&
        actions.items[point->usual].reluctance != ACTION_POLLS_ON)
        point->taken = NONE;
    return point;
}

static bool is_as_before(const struct point *point)
{
    bool same = point->count == actions.count;
    for (size_t i = 0; same && i < point->count; i++)
        same = point->options[i].name == actions.items[i].name;
    return same;
}

enum ending { RAN, REDUNDANT, DIVERGED, TOO_LONG };

static enum ending follow_path(void)
{
    const size_t known = depth;
    if (!start())
        return known ? DIVERGED : RAN;
    for (size_t at = 0; at < MOST_EVENTS; at++) {
        run_offer(&actions);
        if (at < known && !is_as_before(&path[at]))
            return DIVERGED;
        if (!actions.count)
            return RAN;
        struct point *point = at < known ? &path[at] : extend_path();
        if (point->taken == NONE)
            return REDUNDANT;
        const bool alive = perform(point->taken);
        if (at + 1 >= known)
            put_to_sleep(&point->options[point->taken], &history_event(history_length())->footprint);
        if (alive)
            continue;
        /* A death cuts short what the others would have done, so they must also be tried before it. */
        const int other = preferred(point, point->taken);
        if (other != NONE)
            point->options[other].state = WANTED;
        return at + 1 < known ? DIVERGED : RAN;
    }
    return TOO_LONG;
}

static void want_reversal(const struct reversal *reversal)
{
    if (reversal->event <= rank_count) /* the ranks' first steps are no choice */
        return;
    const struct point *point = &path[reversal->event - rank_count - 1];
    struct option *chosen = NULL;
    for (size_t i = 0; i < reversal->count; i++) {
        struct option *option = option_named(point, reversal->actions[i]);
        if (option && option->in_vain)
            continue;
        if (option && option->state != UNWANTED)
            return;
        if (!chosen && i < reversal->leading)
            chosen = option;
    }
    if (chosen)
        chosen->state = WANTED;
}

/* Cuts the path back to its latest untried action. False if there is none. */
static bool turn_back(void)
{
    for (; depth; forget_from(depth - 1)) {
        struct point *point = &path[depth - 1];
        for (point->taken = 0; point->taken < (int)point->count; point->taken++)
            if (point->options[point->taken].state == WANTED)
                return true;
    }
    return false;
}

static char *example_of_path(void)
{
    char *text;
    size_t size;
    FILE *to = open_memstream(&text, &size);
    (void)fprintf(to, "--replay %u", rank_patience);
    for (size_t at = 0; at < depth; at++)
        if (path[at].taken != path[at].usual)
            (void)fprintf(to, "-%zu.%d", at, path[at].taken);
    (void)fclose(to);
    return text;
}

const char *search_all(size_t *runs, void (*report)(size_t runs))
{
    const uint64_t began = runtime_now();
    const char *gap = NULL;
    history_presumes = options.load_runs;
    for (bool more = true; more;) {
        if ((runtime_now() - began) / 1000000000 >= (uint64_t)options.budget)
            return "the time of --budget ran out";
        report(*runs);
        const enum ending ending = follow_path();
        char *example = ending == RAN ? example_of_path() : NULL;
        run_finish(example);
        free(example);
        if (job_interruption)
            return "it was interrupted";
        ++*runs;
        if ((run_was_hasty || (ending == DIVERGED && rank_was_frozen)) && rank_patience < MOST_PATIENCE) {
            run_was_hasty = rank_was_frozen = false;
            rank_patience += 2;
            forget_from(0);
            continue;
        }
        if (ending == DIVERGED)
            return "the program did not repeat itself under the same choices, as if it went by a clock or by "
                   "chance";
        if (ending == TOO_LONG)
            gap = "a run was too long";
        run_suppose();
        history_each_race(want_reversal);
        more = turn_back();
        if (more && history_presumes && *runs >= (size_t)options.load_runs) {
            history_presumes = false;
            forget_from(0);
        }
    }
    return gap;
}

/* Reads "-DEPTH.INDEX", and gives what follows. The depth is NONE at the end. */
static const char *read_turn(const char *key, long *at, long *index)
{
    char *end = (char *)key;
    *at = NONE;
    if (*end == '-' && end[1] >= '0' && end[1] <= '9')
        *at = strtol(end + 1, &end, 10);
    if (*at != NONE && *end == '.' && end[1] >= '0' && end[1] <= '9')
        *index = strtol(end + 1, &end, 10);
    else if (*key)
        errx(EXIT_USAGE, "--replay takes a key that --all has printed, not '%s'", options.replay);
    return end;
}

void search_replay(const char *key)
{
    long turn_at, index = 0;
    if (*key < '0' || *key > '0' + MOST_PATIENCE)
        errx(EXIT_USAGE, "--replay takes a key that --all has printed, not '%s'", key);
    rank_patience = (unsigned)(*key - '0');
    for (const char *rest = key + 1; *rest;)
        rest = read_turn(rest, &turn_at, &index);
    const char *rest = read_turn(key + 1, &turn_at, &index);
    bool alive = start();
    for (long at = 0; alive; at++) {
        if (at == MOST_EVENTS)
            ranks_refuse("the run is longer than %d events", MOST_EVENTS);
        run_offer(&actions);
        if (!actions.count || (at == turn_at && (size_t)index >= actions.count))
            break;
        alive = perform(at == turn_at ? (int)index : preferred(NULL, NONE));
        if (at == turn_at)
            rest = read_turn(rest, &turn_at, &index);
    }
    if (turn_at != NONE && !job_interruption)
        ranks_refuse("the key '%s' is of another program, or of other options", key);
    run_finish(key);
}
