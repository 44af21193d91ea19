/* Runs one rank's steps of a random program. As soon as the standard calls an operation complete, its
 * result is compared with the prediction and its origin buffer is overwritten. */
#include "random.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

enum { TRACE_STEPS = 16 };

static struct program *p;
static struct window w;
static _Thread_local int now, oldest_pending, thread;

static void print_layout(const char *side, struct layout layout, FILE *file)
{
    static const char *const names[SHAPES] = {"basic", "contiguous", "vector", "resized", "descending"};
    if (layout.shape != BASIC)
        fprintf(file, ", %s %s %d/%d", side, names[layout.shape], layout.block, layout.stride);
}

void program_print_step(const struct program *program, int index, FILE *file)
{
    static const char *const names[ACTIONS] = {"",      "increment", "inspect",        "store",
                                               "load",  "fence",     "post and start", "complete and wait",
                                               "lock",  "unlock",    "flush",          "flush_local",
                                               "sync",  "send",      "receive",        "barrier",
                                               "yield", "reattach",  "await",          "fork",
                                               "stop"};
    static const char *const forms[FORMS] = {"", " (_c)", " (request)", " (request, _c)"};
    const struct step *s = &program->steps[index];
    fprintf(file, s->actor == EVERYONE ? "  %4d all" : "  %4d rank %d", index, s->actor);
    if (s->thread)
        fprintf(file, ", thread %d", s->thread);
    fprintf(file, ": %s%s", s->action == OPERATE ? call_names[s->call] : names[s->action], forms[s->form]);
    if (s->action == LOCK)
        fputs(s->option == MPI_LOCK_SHARED ? " shared" : " exclusive", file);
    if (s->peer != EVERYONE)
        fprintf(file, " at %d", s->peer);
    if (s->count)
        fprintf(file, ", %d elements from %d", s->count, s->offset);
    if (s->action == INCREMENT || s->action == INSPECT)
        fprintf(file, ", after %d to %d increments", s->fewest, s->most);
    if (s->notifies || s->action == AWAIT)
        fprintf(file, ", counter %d", s->counter);
    if (s->action == STOP)
        fprintf(file, ", in %d us for %d us", s->offset, s->option);
    if (s->action == OPERATE) {
        fprintf(file, ", %s", ops[s->op].name);
        print_layout("origin", s->origin_layout, file);
        print_layout("target", s->target_layout, file);
        print_layout("result", s->result_layout, file);
    }
    fputc('\n', file);
}

static bool concerns(const struct step *s, int target, int first, int last)
{
    if (s->action == YIELD || s->action == STOP ||
        (s->peer != target && s->peer != EVERYONE && s->action != SEND))
        return false;
    const int span = s->action == OPERATE ? layout_span(s->target_layout, s->count) : s->count;
    return !s->count || (s->offset <= last && first < s->offset + span);
}

/* Prints the latest steps that touch or order the elements in question. */
static void fail(const struct step *s, size_t bad, const char *actual)
{
    const struct element *e = p->element;
    const int first = s->offset + (s->action != OPERATE ? (int)bad : 0);
    const int last = s->action != OPERATE ? first : first + layout_span(s->target_layout, s->count) - 1;
    const char *got = actual + bad * e->extent, *wanted = s->expected + bad * e->extent;
    fprintf(stderr, "seed %llu: %s memory, %s, %d ranks: element %zu of step %d is ",
            (unsigned long long)p->seed, memory_names[p->memory], e->name, p->members, bad,
            (int)(s - p->steps));
    if (e->second)
        fprintf(stderr, "(%Lg, %Lg), not (%Lg, %Lg)\n", number_load(e, got), second_load(e, got),
                number_load(e, wanted), second_load(e, wanted));
    else
        fprintf(stderr, "%.20Lg, not %.20Lg\n", number_load(e, got), number_load(e, wanted));
    int from = now;
    for (int shown = 0; from > 0 && (shown < TRACE_STEPS || from > s - p->steps);)
        shown += concerns(&p->steps[--from], s->peer, first, last);
    for (int i = from, shown = 0; i <= now && shown <= TRACE_STEPS; i++) {
        if (concerns(&p->steps[i], s->peer, first, last)) {
            program_print_step(p, i, stderr);
            shown++;
        }
    }
    fprintf(stderr,
            "To repeat it, run as many ranks with the same --threads, and --seed %llu --programs 1.\n",
            (unsigned long long)p->seed);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static void verify(const struct step *s, const char *actual, int count)
{
    if (!s->expected || p->race)
        return;
    const size_t bad = elements_mismatch(p->element, actual, s->expected, (size_t)count);
    if (bad < (size_t)count)
        fail(s, bad, actual);
}

static void finish(struct step *s)
{
    MPI_Wait(&s->request, MPI_STATUS_IGNORE);
    verify(s, s->result, layout_span(s->result_layout, s->count));
    memset(s->origin, 0xee, (size_t)layout_span(s->origin_layout, s->count) * p->element->extent);
    s->pending = false;
}

static bool is_pending(const struct step *s)
{
    return (!thread || s->thread == thread) && s->pending;
}

/* Results are compared before any further MPI call, which could hide a completion that came too soon.
 * A thread of a team finishes only its own operations. */
static void finish_pending(int target)
{
    for (int pass = 0; pass < 2; pass++) {
        for (struct step *s = p->steps + oldest_pending; s < p->steps + now; s++)
            if (is_pending(s) && (target == EVERYONE || s->peer == target) && (pass || s->form < REQUEST))
                finish(s);
    }
    while (oldest_pending < now && !is_pending(&p->steps[oldest_pending]))
        oldest_pending++;
}

static struct buffer describe(struct layout layout, int count, void *address)
{
    const MPI_Aint stride = layout.stride * (MPI_Aint)p->element->extent;
    const int blocks = count / layout.block;
    struct buffer b = {address, 1, p->element->type};
    MPI_Datatype part = MPI_DATATYPE_NULL;
    switch (layout.shape) {
    case CONTIGUOUS:
        MPI_Type_contiguous(count, b.type, &b.type);
        break;
    case VECTOR:
        MPI_Type_vector(blocks, layout.block, layout.stride, b.type, &b.type);
        break;
    case RESIZED:
        MPI_Type_contiguous(layout.block, b.type, &part);
        MPI_Type_create_resized(part, 0, stride, &b.type);
        b.count = blocks;
        break;
    case DESCENDING:
        MPI_Type_create_hvector(blocks, layout.block, -stride, b.type, &part);
        MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){(blocks - 1) * stride}, part, &b.type);
        break;
    default:
        b.count = count;
        return b;
    }
    if (part != MPI_DATATYPE_NULL)
        MPI_Type_free(&part);
    MPI_Type_commit(&b.type);
    return b;
}

static void forget(MPI_Datatype type)
{
    if (type != p->element->type)
        MPI_Type_free(&type);
}

static MPI_Aint displacement_of(const struct step *s)
{
    return window_at(&w, s->peer, (size_t)s->offset * p->element->extent / (size_t)p->units[s->peer]);
}

static void operate(struct step *s)
{
    const struct buffer target = describe(s->target_layout, s->count, NULL);
    const struct operation o = {.call = s->call,
                                .form = s->form,
                                .origin = describe(s->origin_layout, s->count, s->origin),
                                .result = describe(s->result_layout, s->count, s->result),
                                .compare = s->compare,
                                .target = s->peer,
                                .displacement = displacement_of(s),
                                .count = target.count,
                                .type = target.type,
                                .op = ops[s->op].handle};
    s->notifies ? issue_notified(&o, s->counter, w.win, &s->request) : issue(&o, w.win, &s->request);
    forget(o.origin.type);
    forget(o.result.type);
    forget(o.type);
    s->pending = true;
    if (s->form >= REQUEST && s->option)
        finish(s);
}

static void add_one(const struct step *s, char *array)
{
    for (int i = 0; i < s->count; i++)
        element_apply(p->element, SUM, array + (size_t)i * p->element->extent, s->origin);
}

/* In two halves, so that a lock that fails to exclude shows as elements that disagree. */
static void move_halves(const struct step *s, enum call call)
{
    MPI_Datatype type = p->element->type;
    for (int first = 0, count = (s->count + 1) / 2; count; first += count, count = s->count - first) {
        const size_t bytes = (size_t)first * p->element->extent;
        const MPI_Aint at = displacement_of(s) + (MPI_Aint)bytes / p->units[s->peer];
        if (call == GET)
            MPI_Get(s->result + bytes, count, type, s->peer, at, count, type, w.win);
        else
            MPI_Put(s->result + bytes, count, type, s->peer, at, count, type, w.win);
        if (call == GET || first + count < s->count) {
            MPI_Win_flush(s->peer, w.win);
            usleep(20);
        }
    }
}

/* The first element tells how many increments there have been. */
static void inspect(struct step *s)
{
    s->result = zeroed((size_t)s->count * p->element->extent);
    move_halves(s, GET);
    for (int found = 0; found < s->most; found++) {
        if (found >= s->fewest && elements_mismatch(p->element, s->result, s->expected, 1) == 1)
            break;
        add_one(s, s->expected);
    }
    verify(s, s->result, s->count);
}

static void increment(struct step *s)
{
    inspect(s);
    add_one(s, s->result);
    move_halves(s, PUT);
}

static MPI_Group neighbours(uint64_t edges, bool as_origin)
{
    int list[MOST_MEMBERS], count = 0;
    for (int other = 0; other < p->members; other++)
        if (edges >> (as_origin ? p->me * MOST_MEMBERS + other : other * MOST_MEMBERS + p->me) & 1)
            list[count++] = other;
    return group_of(w.comm, count, list);
}

static void post_and_start(uint64_t edges)
{
    MPI_Group origins = neighbours(edges, false), targets = neighbours(edges, true);
    MPI_Win_post(origins, 0, w.win);
    MPI_Win_start(targets, 0, w.win);
    MPI_Group_free(&origins);
    MPI_Group_free(&targets);
}

/* The steps that complete operations. */
static void synchronise(const struct step *s)
{
    const bool all = s->peer == EVERYONE;
    if (s->action == FENCE_CALL)
        MPI_Win_fence(s->option, w.win);
    else if (s->action == COMPLETE_AND_WAIT)
        MPI_Win_complete(w.win);
    else if (s->action == UNLOCK)
        all ? MPI_Win_unlock_all(w.win) : MPI_Win_unlock(s->peer, w.win);
    else if (s->action == FLUSH)
        all ? MPI_Win_flush_all(w.win) : MPI_Win_flush(s->peer, w.win);
    else
        all ? MPI_Win_flush_local_all(w.win) : MPI_Win_flush_local(s->peer, w.win);
    finish_pending(s->peer);
    if (s->action == COMPLETE_AND_WAIT)
        MPI_Win_wait(w.win);
}

/* Counter 0 is read once all operations are complete, so it must be full at the first look. */
static void await(const struct step *s)
{
    MPI_Count value = 0;
    while (s->counter && value < s->option)
        MPIX_Win_get_notify_value(w.win, s->counter, &value);
    MPIX_Win_reset_notify_value(w.win, s->counter, &value);
    EXPECT(value == s->option, "seed %llu: the counter of step %d is %ld, not %d",
           (unsigned long long)p->seed, now, (long)value, s->option);
}

static void run_step(struct step *s);

struct teammate {
    pthread_t handle;
    int thread, first, end;
    pthread_barrier_t *start;
};

static void *run_thread(void *argument)
{
    const struct teammate *me = argument;
    thread = me->thread;
    pthread_barrier_wait(me->start);
    for (now = oldest_pending = me->first; now < me->end; now++)
        if (p->steps[now].thread == thread)
            run_step(&p->steps[now]);
    return NULL;
}

static void run_team(int steps)
{
    struct teammate team[MOST_THREADS];
    pthread_barrier_t start;
    pthread_barrier_init(&start, NULL, MOST_THREADS);
    for (int i = 0; i < MOST_THREADS; i++) {
        team[i] =
            (struct teammate){.thread = i + 1, .first = now + 1, .end = now + 1 + steps, .start = &start};
        EXPECT_EQUAL(pthread_create(&team[i].handle, NULL, run_thread, &team[i]), 0);
    }
    for (int i = 0; i < MOST_THREADS; i++)
        pthread_join(team[i].handle, NULL);
    pthread_barrier_destroy(&start);
    now += steps;
}

static void run_step(struct step *s)
{
    const size_t extent = p->element->extent;
    switch (s->action) {
    case OPERATE:
        operate(s);
        break;
    case INCREMENT:
        increment(s);
        break;
    case INSPECT:
        inspect(s);
        break;
    case AWAIT:
        await(s);
        break;
    case FORK:
        run_team(s->option);
        break;
    case STOP:
        stopper_request(s->offset, s->option);
        break;
    case STORE:
        memcpy(w.base, s->origin, (size_t)s->count * extent);
        break;
    case LOAD:
        if (s->count)
            verify(s, (char *)w.base + (size_t)s->offset * extent, s->count);
        break;
    case POST_AND_START:
        post_and_start(s->edges);
        break;
    case LOCK:
        s->peer == EVERYONE ? MPI_Win_lock_all(0, w.win) : MPI_Win_lock(s->option, s->peer, 0, w.win);
        break;
    case SYNC:
        MPI_Win_sync(w.win);
        break;
    case SEND:
        tell(w.comm, s->peer);
        break;
    case RECEIVE:
        hear(w.comm, s->peer);
        break;
    case BARRIER:
        MPI_Barrier(w.comm);
        break;
    case YIELD:
        sched_yield();
        break;
    case REATTACH:
        MPI_Win_detach(w.win, w.base);
        MPI_Win_attach(w.win, w.base, (MPI_Aint)w.bytes);
        break;
    default:
        synchronise(s);
    }
}

void program_run(struct program *program)
{
    static _Alignas(16) char in_static[FIXED_BYTES];
    _Alignas(16) char on_stack[FIXED_BYTES];
    MPI_Comm comm;
    p = program;
    MPI_Comm_split(MPI_COMM_WORLD, p->me < 0 ? MPI_UNDEFINED : 0, p->me, &comm);
    if (p->me < 0)
        return;
    w = window_open_hinted(comm, p->memory, (size_t)p->lengths[p->me] * p->element->extent, p->units[p->me],
                           p->memory == STACK ? on_stack : in_static, p->granularity);
    window_exempt(&w);
    if (p->counters[0])
        MPIX_Win_set_num_notify(w.win, MPI_INFO_NULL, p->counters[p->me]);
    for (now = oldest_pending = 0; now < p->step_count; now++)
        if (p->steps[now].actor == p->me || p->steps[now].actor == EVERYONE)
            run_step(&p->steps[now]);
    window_close(&w);
    MPI_Comm_free(&comm);
}
