/* Builds a valid random program, and predicts its results with a sequential model. A program is a few
 * phases, each in one synchronisation mode. A phase is a row of motifs, each on a region of its own. */
#include "random.h"

static const int thresholds[] = {8,       16,      32,       56,       64,       256,      1 << 10,
                                 4 << 10, 8 << 10, 16 << 10, 32 << 10, 64 << 10, 256 << 10};

static struct program p;
static struct {
    uint64_t random;
    int reach; /* how many of the thresholds this program's sizes approach */
    char *model[MOST_MEMBERS];
    enum mode mode;
    int opening;                 /* the step that opened the current active-target epoch */
    int unclaimed[MOST_MEMBERS]; /* where each target's next region starts */
    bool locked[MOST_MEMBERS][MOST_MEMBERS];
    int tally[MOST_MEMBERS]; /* the phase's notifications to each target's counter 0 */
    bool unchecked;          /* results now depend on timing */
    bool threaded[MOST_MEMBERS];
    int thread; /* that runs the steps now added */
} plan;

struct region {
    int target, start, length;
};

static uint64_t bits(void)
{
    return scramble(plan.random++);
}

static int below(int limit)
{
    return (int)(bits() % (uint64_t)limit);
}

static char *cell(int target, int index)
{
    return plan.model[target] + (size_t)index * p.element->extent;
}

/* The pointer holds until the next step is added. */
static struct step *add(enum action action, int actor, int peer)
{
    enum { CHUNK = 256 };
    if (p.step_count % CHUNK == 0) {
        struct step *longer = realloc(p.steps, (size_t)(p.step_count + CHUNK) * sizeof *p.steps);
        EXPECT(longer, "no memory for %d steps", p.step_count);
        p.steps = longer;
    }
    p.steps[p.step_count] =
        (struct step){.action = action, .actor = actor, .peer = peer, .thread = plan.thread};
    return &p.steps[p.step_count++];
}

static char *copy_of(const char *from, int count)
{
    const size_t bytes = (size_t)count * p.element->extent;
    return memcpy(zeroed(bytes), from, bytes);
}

static char *random_elements(int count)
{
    char *array = zeroed((size_t)count * p.element->extent);
    elements_set(p.element, array, (size_t)count, bits());
    return array;
}

/* The stop begins some steps later, perhaps inside a call or under a lock. */
static void maybe_stop(int member, int one_in)
{
    if (below(one_in))
        return;
    struct step *s = add(STOP, member, member);
    s->offset = below(2) ? 0 : below(500);
    s->option = 1000 + below(3000);
}

/* ---- Synchronisation */

static void open_active(int assertion)
{
    plan.opening = p.step_count;
    struct step *step = add(plan.mode == FENCE ? FENCE_CALL : POST_AND_START, EVERYONE, EVERYONE);
    step->option = assertion;
    step->edges = bits();
    step->edges &= bits();
}

static void gain_access(int origin, int target)
{
    if (plan.mode == PSCW) {
        p.steps[plan.opening].edges |= UINT64_C(1) << (origin * MOST_MEMBERS + target);
    } else if ((plan.mode == LOCK_SHARED || plan.mode == LOCK_EXCLUSIVE) && !plan.locked[origin][target]) {
        add(LOCK, origin, target)->option = plan.mode == LOCK_SHARED ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE;
        plan.locked[origin][target] = true;
    }
}

static void unlock(int origin, int target)
{
    if (plan.locked[origin][target])
        add(UNLOCK, origin, target);
    plan.locked[origin][target] = false;
}

/* No rank waits for anything else while it holds an exclusive lock. */
static void leave(int origin, int target)
{
    if (plan.mode == LOCK_EXCLUSIVE)
        unlock(origin, target);
}

/* Completes the origin's operations at the target. */
static void complete(int origin, int target)
{
    if (!is_passive(plan.mode)) {
        if (plan.mode == PSCW)
            add(COMPLETE_AND_WAIT, EVERYONE, EVERYONE);
        open_active(0);
    } else if (plan.mode != LOCK_ALL && below(3) == 0) {
        unlock(origin, target);
    } else {
        add(FLUSH, origin, below(4) ? target : EVERYONE);
    }
}

/* Orders what `from` has completed before what `to` does next. An active-target epoch has done so. */
static void pass_on(int from, int to, int target)
{
    if (from == to || !is_passive(plan.mode))
        return;
    leave(from, target);
    add(SEND, from, to);
    add(RECEIVE, to, from);
}

/* ---- Operations */

static int random_count(int most)
{
    const int near = thresholds[below(plan.reach)] / (int)p.element->extent + below(3) - 1;
    const int count = below(4) == 0 ? 1 : below(4) == 0 ? 1 + below(near + 2) : near;
    return count < 1 ? 1 : count > most ? most : count;
}

static struct layout random_layout(int count, int room)
{
    struct layout layout = {below(2) ? BASIC : (enum shape)below(SHAPES), count, count};
    if (layout.shape > CONTIGUOUS) {
        for (layout.block = 1 + below(below(2) && count > 4 ? 4 : count); count % layout.block;)
            layout.block--;
        layout.stride = layout.block + below(3);
        if (layout_span(layout, count) > room)
            layout.stride = layout.block;
    }
    return layout;
}

/* Products of reals would soon be inexact. */
static enum op random_op(enum op limit)
{
    for (;;) {
        const enum op op = below(3) ? (enum op)below((int)limit) : SUM;
        if (element_allows(p.element, op) && !(op == PROD && p.element->scalar == REAL))
            return op;
    }
}

static void predict(struct step *s)
{
    const size_t extent = p.element->extent;
    const int result_span = layout_span(s->result_layout, s->count);
    s->origin = random_elements(layout_span(s->origin_layout, s->count));
    if (s->call == COMPARE_AND_SWAP)
        memcpy(s->compare, below(2) ? cell(s->peer, s->offset) : s->origin, extent);
    const uint64_t background = bits();
    if (s->actor == p.me && call_fetches(s->call)) {
        s->result = zeroed((size_t)result_span * extent);
        elements_set(p.element, s->result, (size_t)result_span, background);
        s->expected = plan.unchecked ? NULL : copy_of(s->result, result_span);
    }
    for (int i = 0; i < s->count; i++) {
        char *target = cell(s->peer, s->offset + layout_place(s->target_layout, s->count, i));
        if (s->expected)
            memcpy(s->expected + (size_t)layout_place(s->result_layout, s->count, i) * extent, target,
                   extent);
        if (s->call != COMPARE_AND_SWAP || element_equal(p.element, target, s->compare))
            element_apply(p.element, s->op, target,
                          s->origin + (size_t)layout_place(s->origin_layout, s->count, i) * extent);
    }
}

/* Every operation on a region touches the region's first element, or else, if `anywhere`, may not. */
static void operate(int origin, struct region r, enum call call, enum op op, bool anywhere)
{
    gain_access(origin, r.target);
    const int count = call >= FETCH_AND_OP ? 1 : below(2) ? (r.length + 1) / 2 : random_count(r.length);
    struct step *s = add(OPERATE, origin, r.target);
    s->call = call;
    s->op = call == PUT || call == COMPARE_AND_SWAP ? REPLACE : call == GET ? NO_OP : op;
    s->form = call >= FETCH_AND_OP ? PLAIN : form_for(plan.mode, (unsigned)bits());
    s->option = below(2);
    s->count = count;
    s->origin_layout = s->target_layout = s->result_layout = (struct layout){BASIC, count, count};
    if (call < FETCH_AND_OP) {
        s->origin_layout = random_layout(count, 3 * count);
        s->result_layout = random_layout(count, 3 * count);
        s->target_layout = random_layout(count, r.length);
    }
    s->offset = r.start + (anywhere ? below(r.length - layout_span(s->target_layout, count) + 1) : 0);
    predict(s);
    s->notifies = p.counters[0] && is_passive(plan.mode) && call < FETCH_AND_OP && below(3) == 0;
    plan.tally[r.target] += s->notifies;
    if (is_passive(plan.mode) && below(8) == 0)
        add(FLUSH_LOCAL, origin, below(2) ? r.target : EVERYONE);
}

static void operate_freely(int origin, struct region r)
{
    const enum call call = below(2) ? below(2) : below(element_is_integer(p.element) ? CALLS : CALLS - 1);
    operate(origin, r, call, random_op(call == ACCUMULATE ? NO_OP : OPS), below(2));
}

static void load(struct region r)
{
    struct step *s = add(LOAD, r.target, r.target);
    s->offset = r.start;
    s->count = r.length;
    if (r.target == p.me)
        s->expected = copy_of(cell(r.target, r.start), r.length);
}

/* ---- Motifs */

/* Regions often touch, so a write that is too wide spoils another's result. The length may come out 0.
 * A part's last element is kept for the race. */
static struct region claim(void)
{
    struct region r = {.target = below(p.members)};
    r.start = plan.unclaimed[r.target];
    const int room = p.lengths[r.target] - 1 - r.start;
    if (room > 1)
        r.length = 2 * random_count(room / 2) - below(2);
    plan.unclaimed[r.target] += r.length + (below(3) == 0);
    return r;
}

/* Many origins read. */
static void readers(struct region r)
{
    for (int turns = 1 + below(4); turns > 0; turns--) {
        const int origin = below(p.members);
        operate(origin, r, GET, NO_OP, true);
        leave(origin, r.target);
    }
}

/* One origin's accumulates need no flush between them. */
static void chain(struct region r)
{
    const int origin = below(p.members);
    const enum op op = below(2) ? REPLACE : random_op(NO_OP);
    for (int turns = 2 + below(6); turns > 0; turns--) {
        const enum call call = ACCUMULATE + below(3);
        operate(origin, r, call, call != ACCUMULATE && below(3) == 0 ? NO_OP : op, below(3) == 0);
    }
    leave(origin, r.target);
}

/* Many origins accumulate at once, with an operation whose order does not matter. */
static void crowd(struct region r)
{
    const enum op op = random_op(REPLACE);
    const bool brief = (size_t)r.length * p.element->extent > 16 << 10;
    plan.unchecked = true;
    for (int turns = 2 + below(brief ? 6 : 40); turns > 0; turns--) {
        const int origin = below(p.members);
        operate(origin, r, below(3) ? ACCUMULATE : ACCUMULATE + below(3), op, below(2));
        leave(origin, r.target);
    }
    plan.unchecked = false;
}

/* Any operations, each completed before the next, whose origin may differ. The target may load the last. */
static void relay(struct region r)
{
    int origin = below(p.members);
    operate_freely(origin, r);
    for (int turns = below(4); turns > 0; turns--) {
        const int next = below(2) ? origin : below(p.members);
        complete(origin, r.target);
        pass_on(origin, next, r.target);
        origin = next;
        operate_freely(origin, r);
    }
    if (below(2)) {
        complete(origin, r.target);
        pass_on(origin, r.target, r.target);
        origin = r.target;
        if (is_passive(plan.mode)) {
            gain_access(origin, r.target);
            add(SYNC, origin, origin);
        }
        load(r);
    }
    leave(origin, r.target);
}

static void await(int member, int counter, int notifications)
{
    struct step *s = add(AWAIT, member, member);
    s->counter = counter;
    s->option = notifications;
}

/* A relay in which no origin completes anything: the target learns of each operation by a counter of its own.
 */
static void notified_relay(struct region r)
{
    for (int turns = 1 + below(4); turns > 0; turns--) {
        const int origin = below(p.members);
        const enum call call = below(FETCH_AND_OP);
        pass_on(r.target, origin, r.target);
        operate(origin, r, call, random_op(call == ACCUMULATE ? NO_OP : OPS), below(2));
        struct step *s = &p.steps[p.step_count - 1];
        s -= s->action != OPERATE;
        plan.tally[r.target] -= s->notifies;
        s->notifies = true;
        const int counter = s->counter = p.counters[r.target]++;
        leave(origin, r.target);
        await(r.target, counter, 1);
        if (below(2)) {
            gain_access(r.target, r.target);
            load(r);
            leave(r.target, r.target);
        }
    }
}

/* Writers read, add and write back while readers look, and only the locks keep them apart. */
static void critical_sections(struct region r)
{
    enum { MOST_TURNS = 16 };
    _Alignas(16) char one[LARGEST_ELEMENT] = {0};
    if (p.element->scalar == REAL)
        real_store(p.element, one, 1);
    else
        integer_store(p.element, one, 1);
    const int count = below(4) ? r.length : 1, turns = 2 + below(MOST_TURNS - 1);
    int steps[MOST_TURNS], increments[MOST_MEMBERS] = {0}, total = 0;
    add(BARRIER, EVERYONE, EVERYONE); /* so that they meet */
    for (int turn = 0; turn < turns; turn++) {
        const int origin = below(p.members), peer = below(4) ? r.target : EVERYONE;
        const bool writes = peer != EVERYONE && below(4);
        maybe_stop(origin, 16);
        add(LOCK, origin, peer)->option = writes ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED;
        steps[turn] = p.step_count;
        struct step *s = add(writes ? INCREMENT : INSPECT, origin, r.target);
        s->offset = r.start;
        s->count = count;
        s->origin = copy_of(one, 1);
        s->expected = origin == p.me ? copy_of(cell(r.target, r.start), count) : NULL;
        s->fewest = increments[origin];
        increments[origin] += writes;
        total += writes;
        add(UNLOCK, origin, peer);
    }
    /* A rank sees all of its own earlier increments, and any number of the others'. */
    for (int turn = 0; turn < turns; turn++) {
        struct step *s = &p.steps[steps[turn]];
        s->most = s->fewest + total - increments[s->actor];
        for (int i = 0; s->action == INCREMENT && i < count; i++)
            element_apply(p.element, SUM, cell(r.target, r.start + i), one);
    }
}

/* One thread's share of a team's work. Only in a passive-target epoch can it complete operations. */
static void thread_work(int origin, struct region own, struct region common, enum op common_op)
{
    const bool passive = is_passive(plan.mode);
    const enum op op = random_op(NO_OP);
    for (int turns = 2 + below(5); turns > 0; turns--) {
        if (common.length && below(2)) {
            plan.unchecked = true;
            operate(origin, common, ACCUMULATE + below(3), common_op, true);
            plan.unchecked = false;
        }
        if (own.length && passive) {
            operate_freely(origin, own);
            add(FLUSH, origin, below(4) ? own.target : EVERYONE);
        } else if (own.length) {
            operate(origin, own, ACCUMULATE + below(3), op, below(3) == 0);
        }
    }
}

/* Threads of one origin share its epoch. Each has a region of its own, and all accumulate to one more. */
static void team(struct region r)
{
    const int origin = below(p.members), threads = 2 + below(MOST_THREADS - 1);
    if (!plan.threaded[origin]) {
        chain(r);
        return;
    }
    const int share = r.length / (threads + 1);
    const struct region common = {r.target, r.start + threads * share, r.length - threads * share};
    struct region own[MOST_THREADS];
    gain_access(origin, r.target);
    for (int i = 0; i < threads; i++) {
        /* A second exclusive lock could deadlock. */
        own[i] = (struct region){r.target, r.start + i * share, share};
        if (plan.mode != LOCK_EXCLUSIVE && (!share || below(2)))
            own[i] = claim();
        gain_access(origin, own[i].target);
    }
    const int fork = p.step_count;
    const enum op op = random_op(REPLACE);
    add(FORK, origin, EVERYONE);
    for (plan.thread = 1; plan.thread <= threads; plan.thread++)
        thread_work(origin, own[plan.thread - 1], common, op);
    plan.thread = 0;
    p.steps[fork].option = p.step_count - fork - 1;
    leave(origin, r.target);
}

/* A put, then a put or get of the same element, without the completion or the message between them. */
static void broken_relay(struct region r)
{
    const int first = below(p.members), second = plan.mode == LOCK_EXCLUSIVE ? first : below(p.members);
    operate(first, r, PUT, REPLACE, false);
    if (first != second && is_passive(plan.mode)) {
        if (below(2))
            complete(first, r.target);
        else
            pass_on(first, second, r.target);
    }
    operate(second, r, below(2) ? PUT : GET, REPLACE, false);
    for (p.race = p.step_count - 1; p.steps[p.race].action != OPERATE;)
        p.race--;
    leave(second, r.target);
}

/* ---- Phases */

/* Around a passive-target phase, a rank locks itself to touch its part. */
static void own_parts(enum action action)
{
    for (int member = 0; member < p.members; member++) {
        if (is_passive(plan.mode))
            add(LOCK, member, member)->option = MPI_LOCK_EXCLUSIVE;
        if (action == LOAD) {
            load((struct region){member, 0, p.lengths[member]});
        } else if (p.lengths[member]) {
            if (below(4) == 0)
                add(YIELD, member, member);
            struct step *s = add(STORE, member, member);
            s->count = random_count(p.lengths[member]);
            s->origin = random_elements(s->count);
            memcpy(cell(member, 0), s->origin, (size_t)s->count * p.element->extent);
        }
        if (is_passive(plan.mode))
            add(UNLOCK, member, member);
    }
}

static void close_phase(void)
{
    if (plan.mode == FENCE)
        add(FENCE_CALL, EVERYONE, EVERYONE)->option = MPI_MODE_NOSUCCEED;
    else if (plan.mode == PSCW)
        add(COMPLETE_AND_WAIT, EVERYONE, EVERYONE);
    else if (plan.mode == LOCK_ALL)
        add(UNLOCK, EVERYONE, EVERYONE);
    for (int origin = 0; origin < p.members; origin++)
        for (int target = 0; target < p.members; target++)
            unlock(origin, target);
    if (is_passive(plan.mode))
        add(BARRIER, EVERYONE, EVERYONE);
    for (int member = 0; member < p.members; plan.tally[member++] = 0)
        if (plan.tally[member])
            await(member, 0, plan.tally[member]);
}

static void phase(bool race)
{
    plan.mode = below(MODES);
    memset(plan.unclaimed, 0, sizeof plan.unclaimed);
    own_parts(STORE);
    if (is_passive(plan.mode))
        add(BARRIER, EVERYONE, EVERYONE);
    else
        open_active(below(2) ? MPI_MODE_NOPRECEDE : 0);
    if (plan.mode == LOCK_ALL)
        add(LOCK, EVERYONE, EVERYONE)->option = MPI_LOCK_SHARED;

    static void (*const motifs[])(struct region) = {readers, chain, crowd, relay, relay, team};
    const bool counts = plan.mode == LOCK_EXCLUSIVE && element_allows(p.element, SUM);
    for (int left = 1 + below(10); left > 0; left--) {
        const struct region r = claim();
        maybe_stop(below(p.members), 12);
        if (r.length && p.counters[0] && is_passive(plan.mode) && below(3) == 0)
            notified_relay(r);
        else if (r.length)
            (counts && below(3) == 0 ? critical_sections : motifs[below(LENGTH(motifs))])(r);
        if (below(6) == 0)
            add(YIELD, r.target, r.target);
    }
    if (race)
        broken_relay((struct region){0, p.lengths[0] - 1, 1});
    close_phase();
    own_parts(LOAD);
    if (is_dynamic(p.memory) && below(3) == 0) {
        add(BARRIER, EVERYONE, EVERYONE);
        add(REATTACH, below(p.members), EVERYONE);
        add(BARRIER, EVERYONE, EVERYONE);
    }
}

/* Picks some ranks in any order; for a shared window, ranks of one node. */
static void choose_members(int world_rank, int world_ranks, const struct process processes[])
{
    const int most = world_ranks < MOST_MEMBERS ? world_ranks : MOST_MEMBERS;
    const int wanted = below(2) ? most : 1 + below(most);
    for (int tries = 0; p.members < wanted && tries < 10 * wanted; tries++) {
        const int candidate = below(world_ranks);
        bool fits =
            p.memory != SHARED || !p.members || processes[candidate].node == processes[p.world_ranks[0]].node;
        for (int member = 0; member < p.members; member++)
            fits &= p.world_ranks[member] != candidate;
        if (fits && candidate == world_rank)
            p.me = p.members;
        if (fits)
            p.world_ranks[p.members++] = candidate;
    }
}

/* Half of the windows get the hint, and in some of those the ranks differ. An adapter takes one element at a
 * time, so only programs with short operations ask for it. Draws nothing, so a seed's steps stay as they are.
 */
static const char *choose_granularity(void)
{
    static const char *const values[] = {"1048576", "0", "16", "8", "4", "1"};
    const uint64_t bits = scramble(~p.seed), own = bits / 2 % 4 ? bits : scramble(bits + (uint64_t)p.me);
    const bool small = thresholds[plan.reach - 1] <= 4 << 10;
    return bits % 2 ? values[own / 8 % (small ? LENGTH(values) : 3)] : NULL;
}

struct program program_plan(uint64_t seed, int world_rank, int world_ranks, const struct process processes[],
                            bool race)
{
    memset(&plan, 0, sizeof plan);
    plan.random = scramble(seed);
    plan.reach = below(8) ? 1 + below(LENGTH(thresholds) - 2) : LENGTH(thresholds);
    p = (struct program){.seed = seed, .me = -1, .memory = below(MEMORIES)};
    p.element = &elements[below(below(2) ? INTEGER_WIDTHS : LENGTH(elements))];
    choose_members(world_rank, world_ranks, processes);
    if (p.me < 0)
        return p;

    p.granularity = choose_granularity();
    const int extent = (int)p.element->extent;
    for (int member = 0; member < p.members; member++) {
        p.counters[member] = seed % 3 == 0;
        const bool empty = member > 0 && below(12) == 0;
        p.lengths[member] = empty ? 0 : 3 * thresholds[plan.reach - 1] / extent + 8 + below(60);
        plan.threaded[member] = processes[p.world_ranks[member]].threaded;
        p.units[member] = is_dynamic(p.memory) || below(2) ? 1 : extent;
        plan.model[member] = zeroed((size_t)p.lengths[member] * p.element->extent);
    }
    const int phases = 1 + below(5), broken = race ? below(phases) : -1;
    for (int i = 0; i < phases; i++)
        phase(i == broken);
    for (int member = 0; member < p.members; member++)
        free(plan.model[member]);
    return p;
}

void program_free(struct program *program)
{
    for (int i = 0; i < program->step_count; i++) {
        free(program->steps[i].origin);
        free(program->steps[i].result);
        free(program->steps[i].expected);
    }
    free(program->steps);
}
