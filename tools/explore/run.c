/* A rank is always at a stop, in some MPI call. Its step is to return from there and run to the next one. */
#include "tools/explore/run.h"

#include <stdio.h>
#include <stdlib.h>

#include "runtime/runtime.h"
#include "tools/explore/epoch.h"
#include "tools/explore/loop.h"
#include "tools/explore/memory.h"
#include "tools/explore/message.h"
#include "tools/explore/operation.h"
#include "tools/explore/outcome.h"

/* A polling rank takes so many steps in vain before what is optional is done for it, and before it hangs. */
enum { PATIENT_STEPS = 50, MOST_IDLE_STEPS = 1000 };
enum { MOST_NOTES = 10000 };

bool run_was_hasty;

static struct runner {
    enum rank_state state;
    struct note stop;
    int last_step;
} runners[MOST_RANKS];
static bool polls_by_loads[MOST_RANKS]; /* as some run has shown */
static bool started;
static bool insisting; /* nothing optional is done, until something else happens */

static bool waits_unseen(int rank)
{
    return runners[rank].stop.kind == STOP_WAIT && !messages_are_wanted(rank);
}

static void take_note(int rank, const struct note *note)
{
    switch (note->kind) {
    case NOTE_WINDOW:
        window_join(rank, note->object, note->group);
        window_at(rank, note->object)->shared |= note->loads_expected;
        break;
    case NOTE_MEMORY:
    case NOTE_COUNTERS:
        memory_note(rank, note);
        break;
    case NOTE_OPERATION:
        operation_note(rank, note);
        break;
    case NOTE_TRANSFER:
    case NOTE_WANTED:
        message_note(rank, note);
        break;
    case STOP_SYNC:
        epoch_arrive(rank, note);
        break;
    default:
        break;
    }
}

/* Gives a hash of the calls and their buffers, which is the same in each round of a polling loop. */
static uint64_t run_to_stop(int rank, bool may_freeze)
{
    struct runner *runner = &runners[rank];
    struct steer_note given;
    uint64_t signature = 0;
    for (size_t count = 0; (runner->state = rank_hear(rank, may_freeze, &given)) == RANK_STOPPED; count++) {
        const struct note *note = note_complete(rank, &given);
        if (count == MOST_NOTES)
            ranks_refuse("--all and --replay take at most %d calls of a rank that do not wait in a row",
                         MOST_NOTES);
        if (!note) {
            rank_crash(rank);
            continue;
        }
        const uint64_t parts[] = {note->stack,
                                  (uint64_t)note->peer,
                                  (uintptr_t)note->object,
                                  note->op.address,
                                  (uintptr_t)note->op.result.address,
                                  (uint64_t)note->transfer.peer,
                                  note->transfer.envelope.tag};
        for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
            signature = (signature ^ signature >> 29 ^ parts[i]) * UINT64_C(0x9e3779b97f4a7c15);
        take_note(rank, note);
        if (note->kind >= STOP_SYNC) {
            runner->stop = *note;
            break;
        }
        rank_order(rank, &(struct steer_order){.kind = ORDER_GO}, NULL);
    }
    return signature;
}

static void listen_to(int rank, bool may_freeze)
{
    struct runner *runner = &runners[rank];
    const bool synced = runner->stop.kind == STOP_SYNC && runner->stop.sync.kind == SYNC_MEMORY;
    const bool was_frozen = runner->state == RANK_FROZEN;
    runner->last_step = history_length();
    const uint64_t signature = run_to_stop(rank, may_freeze);
    const bool polls = synced || was_frozen || runner->state == RANK_FROZEN;
    polls_by_loads[rank] |= polls && history_presumes && loop_may_rest(rank);
    if (runner->state != RANK_STOPPED || !runner->stop.same_call)
        memory_note_code(rank, polls || polls_by_loads[rank]);
    loops_note_event();
    if (runner->state == RANK_FROZEN)
        loop_note_spin(rank);
    else if (runner->state == RANK_STOPPED)
        loop_note_stop(rank, signature, waits_unseen(rank));
    run_was_hasty |= was_frozen && !may_freeze && runner->state == RANK_STOPPED;
}

static struct choice of_request(int rank)
{
    return (struct choice){.origin = rank, .target = ALL_RANKS, .ticket = runners[rank].stop.values[0]};
}

static bool may_step(int rank)
{
    const struct note *stop = &runners[rank].stop;
    if (runners[rank].state == RANK_FROZEN)
        return true;
    switch (stop->kind) {
    case STOP_SYNC:
        return epoch_may_return(rank, stop);
    case STOP_REQUEST:
        return after_operations(of_request(rank), false);
    case STOP_WAIT:
        return waits_unseen(rank) || messages_have_news(rank);
    default:
        return stop->kind != STOP_END;
    }
}

/* Does what the call does as it returns, and gives its answer. */
static int answer(int rank)
{
    const struct note *stop = &runners[rank].stop;
    switch (stop->kind) {
    case STOP_SYNC:
        epoch_return(rank, stop);
        return operations_take_fault(rank);
    case STOP_REQUEST:
        history_because(after_operations(of_request(rank), false));
        operations_complete(of_request(rank), false);
        return operations_take_fault(rank);
    case STOP_CANCEL:
        return message_cancel(rank, stop->object);
    case STOP_LOOK:
        messages_deliver(rank, true);
        memory_note_look(rank);
        return stop->object && epoch_test(rank, stop->object);
    default:
        messages_deliver(rank, false);
        return 0;
    }
}

static void step(void *subject)
{
    struct runner *runner = subject;
    const int rank = (int)(runner - runners);
    history_because(after(runner->last_step));
    if (runner->state != RANK_FROZEN)
        rank_order(rank, &(struct steer_order){.kind = ORDER_GO, .value = answer(rank)}, NULL);
    listen_to(rank, memory_is_within_reach(rank) && !(runner->state == RANK_FROZEN && loop_may_rest(rank)));
}

static int failed_rank(void)
{
    for (int rank = 0; rank < rank_count; rank++)
        if (runners[rank].state >= RANK_DEAD)
            return rank;
    return EVERY_RANK;
}

bool run_start(void)
{
    history_clear();
    windows_clear();
    memory_clear();
    operations_clear();
    messages_clear();
    loops_clear();
    memset(runners, 0, sizeof runners);
    insisting = false;
    started = ranks_start();
    for (int rank = 0; started && rank < rank_count && failed_rank() == EVERY_RANK; rank++) {
        history_begin(name_of(ACTION_STEP, rank, 0, 0), rank);
        listen_to(rank, false);
    }
    return started && failed_rank() == EVERY_RANK;
}

static bool is_held_back_by_loop(name_t name)
{
    return kind_of(name) == ACTION_STEP || kind_of(name) == ACTION_GRANT;
}

bool run_perform(const struct action *action)
{
    const int number = history_begin(action->name, action->rank);
    if (kind_of(action->name) == ACTION_INSIST) {
        history_event(number)->in_vain = insisting = true;
        return true;
    }
    action->perform(action->subject);
    if (kind_of(action->name) != ACTION_STEP)
        loops_note_event();
    insisting &= history_event(number)->in_vain;
    return failed_rank() == EVERY_RANK;
}

static bool all_have_ended(void)
{
    for (int rank = 0; rank < rank_count; rank++)
        if (runners[rank].state != RANK_STOPPED || runners[rank].stop.kind != STOP_END)
            return false;
    return true;
}

/* False if it is no longer on offer. */
static bool rate(struct action *action)
{
    const int idle = loop_idle_steps(action->rank);
    if (action->reluctance == ACTION_OPTIONAL && insisting)
        return false;
    if (!is_held_back_by_loop(action->name) || !loop_may_rest(action->rank))
        return true;
    action->in_vain = true;
    if (idle >= PATIENT_STEPS || runners[action->rank].state == RANK_FROZEN)
        action->reluctance = ACTION_POLLS_ON;
    else if (action->reluctance == ACTION_READY)
        action->reluctance = ACTION_POLLS;
    return idle < MOST_IDLE_STEPS;
}

void run_offer(struct actions *actions)
{
    actions->count = 0;
    for (int rank = 0; rank < rank_count; rank++) {
        const struct runner *runner = &runners[rank];
        if (!may_step(rank))
            continue;
        const bool early = runner->state == RANK_STOPPED && runner->stop.kind == STOP_SYNC &&
                           !epoch_must_return(rank, &runner->stop);
        actions_add(actions,
                    (struct action){name_of(ACTION_STEP, rank, 0, 0), rank,
                                    early ? ACTION_OPTIONAL : ACTION_READY, step, &runners[rank], false});
    }
    epochs_offer(actions);
    operations_offer(actions);
    messages_offer(actions);
    size_t kept = 0;
    enum reluctance least = ACTION_POLLS_ON;
    for (struct action *action = actions->items; action < actions->items + actions->count; action++) {
        if (rate(action)) {
            least = action->reluctance < least ? action->reluctance : least;
            actions->items[kept++] = *action;
        }
    }
    actions->count = kept;
    if (least == ACTION_OPTIONAL && !all_have_ended())
        actions_add(actions,
                    (struct action){.name = name_of(ACTION_INSIST, 0, 0, 0), .reluctance = ACTION_OPTIONAL});
}

void run_suppose(void)
{
    locks_suppose();
    matches_suppose();
}

static bool polls_in_vain(int rank)
{
    return loop_idle_steps(rank) >= MOST_IDLE_STEPS && !waits_unseen(rank);
}

static char *describe_standstill(void)
{
    char *text;
    size_t size;
    bool polls = false;
    FILE *to = open_memstream(&text, &size);
    for (int rank = 0; rank < rank_count; rank++)
        polls |= polls_in_vain(rank);
    (void)fprintf(to, "%s%s", polls ? "hangs" : "deadlocks", insisting ? OUTCOME_UNLESS : "");
    for (int rank = 0; rank < rank_count; rank++)
        (void)fprintf(to, "%s rank %d %s%s", rank ? "," : ":", rank,
                      polls_in_vain(rank) ? "polls for ever" : "in ",
                      polls_in_vain(rank) ? "" : runners[rank].stop.call);
    (void)fclose(to);
    return text;
}

void run_finish(const char *example)
{
    const int failed = started ? failed_rank() : EVERY_RANK;
    const bool dead = failed != EVERY_RANK && runners[failed].state == RANK_DEAD;
    const bool ends = started && all_have_ended();
    char *ending = started && !ends && failed == EVERY_RANK ? describe_standstill() : NULL;
    for (int rank = 0; ends && rank < rank_count; rank++)
        rank_order(rank, &(struct steer_order){.kind = ORDER_GO}, NULL);
    /* After a death mpiexec ends the others, and must not take one of them for the first to fail. */
    if (!dead)
        ranks_abandon();
    struct job_result result = job_finish();
    if (dead)
        ranks_abandon();
    else if (failed != EVERY_RANK)
        result = (struct job_result){JOB_TIMED_OUT, result.out, ""};
    if (example && !job_interruption)
        outcome_add(&result, ending, failed, example);
    free(ending);
}
