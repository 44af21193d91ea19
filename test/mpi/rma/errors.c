/* Each erroneous call gets its class through the right handler, once, changes no memory, and leaves the
 * window usable. */
/* ranks: 3 */
/* beyond the standard */
#include "calls.h"

enum { LONGS = 8, BYTES = LONGS * sizeof(long) };
enum object { WINDOW, WORLD, SELF, OBJECTS };

static const long contents[LONGS] = {11, 12, 13, 14, 15, 16, 17, 18};
static long origin[2 * LONGS] = {1, 2, 3}, result[2 * LONGS];
static int raised[OBJECTS];
static char scene[100];

static void count_on_window(MPI_Win *win, int *code, ...)
{
    (void)win, (void)code;
    raised[WINDOW]++;
}

static void count_on_comm(MPI_Comm *comm, int *code, ...)
{
    (void)code;
    raised[*comm == MPI_COMM_SELF ? SELF : WORLD]++;
}

static void expect_raised(enum object object, int code, int wanted, const char *call, int line)
{
    int class = MPI_SUCCESS;
    MPI_Error_class(code, &class);
    EXPECT(class == wanted, "line %d, %s: %s gave class %d, not %d", line, scene, call, class, wanted);
    for (enum object other = 0; other < OBJECTS; other++)
        EXPECT(raised[other] == (other == object), "line %d, %s: %s called handler %d %d times", line, scene,
               call, other, raised[other]);
    raised[object] = 0;
}

#define REFUSED_ON(object, call, class) expect_raised(object, call, class, #call, __LINE__)
#define REFUSED(call, class) REFUSED_ON(WINDOW, call, class)

static void watch(const struct window *w)
{
    MPI_Errhandler handler;
    MPI_Win_create_errhandler(count_on_window, &handler);
    MPI_Win_set_errhandler(w->win, handler);
    MPI_Errhandler_free(&handler);
    window_fill(w, contents);
    snprintf(scene, sizeof scene, "%s memory", memory_names[w->memory]);
}

static void expect_unharmed(struct window *w)
{
    static const long zeros[2 * LONGS];
    long got[LONGS];
    MPI_Barrier(w->comm);
    expect_bytes(w, "the result of refused calls", result, zeros, sizeof result);
    for (enum mode mode = 0; mode < MODES; mode++) {
        memset(got, 0, sizeof got);
        epoch_open(w, mode, w->next);
        MPI_Get(got, LONGS, MPI_LONG, w->next, window_at(w, w->next, 0), LONGS, MPI_LONG, w->win);
        epoch_close(w, w->next);
        expect_bytes(w, "the window after refused calls", got, contents, BYTES);
    }
    EXPECT_IN(w, raised[WINDOW] == 0, "%d valid calls were refused", raised[WINDOW]);
}

static struct operation valid(const struct window *w, enum call call, enum form form)
{
    struct operation o = operation_on(w, call, w->next, 0, 1, MPI_LONG, origin, result);
    o.form = form;
    o.compare = contents;
    snprintf(scene, sizeof scene, "%s memory, %s in form %d", memory_names[w->memory], call_names[call],
             form);
    return o;
}

/* A dynamic window may learn of a bad range as late as the call that completes the operation. */
static int attempt(const struct window *w, const struct operation *o)
{
    MPI_Request request;
    int code = issue(o, w->win, &request);
    if (code == MPI_SUCCESS)
        code = MPI_Wait(&request, MPI_STATUS_IGNORE);
    return code == MPI_SUCCESS && is_dynamic(w->memory) ? MPI_Win_flush(o->target, w->win) : code;
}

/* Spoils a valid operation by the assignments that follow the class. */
#define SPOILED(class, ...)                                                   \
    do {                                                                      \
        struct operation o = valid(w, call, form);                            \
        __VA_ARGS__;                                                          \
        expect_raised(WINDOW, attempt(w, &o), class, #__VA_ARGS__, __LINE__); \
    } while (0)

static MPI_Datatype uncommitted, strided, backward, mixed;
static MPI_Op user_op;

static void bad_targets(const struct window *w, enum call call, enum form form)
{
    SPOILED(MPI_ERR_RANK, o.target = w->ranks);
    SPOILED(MPI_ERR_RANK, o.target = -77);
    SPOILED(MPI_ERR_RANK, o.target = MPI_ANY_SOURCE);
    SPOILED(MPI_ERR_TYPE, o.type = MPI_DATATYPE_NULL);
    SPOILED(MPI_ERR_RMA_RANGE, o.displacement += BYTES);
    SPOILED(MPI_ERR_RMA_RANGE, o.displacement += BYTES - sizeof(long) + 1);
    SPOILED(MPI_ERR_RMA_RANGE, o.displacement = INTPTR_MAX);
    SPOILED(is_dynamic(w->memory) ? MPI_ERR_RMA_RANGE : MPI_ERR_DISP, o.displacement -= sizeof(long));
    SPOILED(is_dynamic(w->memory) ? MPI_ERR_RMA_RANGE : MPI_ERR_DISP, o.displacement = -4);
}

static void bad_buffers(const struct window *w, enum call call, enum form form)
{
    SPOILED(MPI_ERR_COUNT, o.count = -1);
    SPOILED(MPI_ERR_COUNT, o.origin.count = o.result.count = -1);
    SPOILED(MPI_ERR_COUNT, o.count = o.origin.count = o.result.count = -1);
    SPOILED(MPI_ERR_TYPE, o.origin.type = o.result.type = MPI_DATATYPE_NULL);
    SPOILED(MPI_ERR_TYPE, o.type = uncommitted);
    SPOILED(MPI_ERR_TYPE, o.origin.type = o.result.type = uncommitted);
    SPOILED(MPI_ERR_RMA_RANGE, o.count = o.origin.count = o.result.count = LONGS + 1);
    SPOILED(MPI_ERR_RMA_RANGE, o.origin.count = o.result.count = 2, o.type = strided);
    SPOILED(MPI_ERR_RMA_RANGE, o.origin.count = o.result.count = 2, o.type = backward);
}

static void bad_accumulates(const struct window *w, enum call call, enum form form)
{
    if (call == COMPARE_AND_SWAP) {
        SPOILED(MPI_ERR_TYPE, o.type = MPI_DOUBLE);
    } else {
        SPOILED(MPI_ERR_OP, o.op = MPI_OP_NULL);
        SPOILED(MPI_ERR_OP, o.op = user_op);
        SPOILED(MPI_ERR_OP, o.op = MPI_MAXLOC);
        SPOILED(MPI_ERR_OP, o.op = MPI_BXOR, o.type = o.origin.type = o.result.type = MPI_DOUBLE);
    }
    if (call == ACCUMULATE)
        SPOILED(MPI_ERR_OP, o.op = MPI_NO_OP);
    if (call == GET_ACCUMULATE)
        SPOILED(MPI_ERR_TYPE, o.result.type = MPI_DOUBLE);
    if (call < FETCH_AND_OP) {
        SPOILED(MPI_ERR_TYPE, o.origin.type = MPI_DOUBLE);
        SPOILED(MPI_ERR_TYPE, o.type = o.origin.type = o.result.type = mixed);
    } else {
        SPOILED(MPI_ERR_TYPE, o.type = backward);
    }
}

static void bad_arguments(struct window *w)
{
    watch(w);
    MPI_Win_lock_all(0, w->win);
    for (enum call call = 0; call < CALLS; call++) {
        for (enum form form = 0; form < (call < FETCH_AND_OP ? FORMS : 1); form++) {
            bad_targets(w, call, form);
            if (call < FETCH_AND_OP)
                bad_buffers(w, call, form);
            if (call >= ACCUMULATE)
                bad_accumulates(w, call, form);
        }
    }
    REFUSED(MPI_Win_flush(w->ranks, w->win), MPI_ERR_RANK);
    REFUSED(MPI_Win_flush_local(-77, w->win), MPI_ERR_RANK);
    MPI_Win_unlock_all(w->win);
    REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, w->ranks, 0, w->win), MPI_ERR_RANK);
    REFUSED(MPI_Win_lock(-1, 0, 0, w->win), MPI_ERR_LOCKTYPE);
    REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, 0, 1 << 30, w->win), MPI_ERR_ASSERT);
    REFUSED(MPI_Win_fence(1 << 30, w->win), MPI_ERR_ASSERT);
    REFUSED(MPI_Win_post(MPI_GROUP_NULL, 0, w->win), MPI_ERR_GROUP);
    REFUSED(MPI_Win_start(MPI_GROUP_NULL, 0, w->win), MPI_ERR_GROUP);

    if (is_dynamic(w->memory)) {
        MPI_Aint bytes;
        int unit;
        void *base;
        REFUSED(MPI_Win_attach(w->win, w->base, BYTES), MPI_ERR_RMA_ATTACH);
        REFUSED(MPI_Win_attach(w->win, (char *)w->base + 8, 8), MPI_ERR_RMA_ATTACH);
        REFUSED(MPI_Win_attach(w->win, origin, -1), MPI_ERR_SIZE);
        REFUSED(MPI_Win_detach(w->win, origin), MPI_ERR_RMA_ATTACH);
        REFUSED(MPI_Win_shared_query(w->win, 0, &bytes, &unit, &base), MPI_ERR_RMA_FLAVOR);
    } else {
        REFUSED(MPI_Win_attach(w->win, origin, 8), MPI_ERR_RMA_FLAVOR);
        REFUSED(MPI_Win_detach(w->win, w->base), MPI_ERR_RMA_FLAVOR);
    }
    expect_unharmed(w);
}

static void no_access(const struct window *w)
{
    for (enum call call = 0; call < CALLS; call++) {
        for (enum form form = 0; form < FORMS; form++) {
            const struct operation o = valid(w, call, form);
            MPI_Request request;
            REFUSED(issue(&o, w->win, &request), MPI_ERR_RMA_SYNC);
        }
    }
    REFUSED(MPI_Win_flush(w->next, w->win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_flush_local(w->next, w->win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_unlock(w->next, w->win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_unlock_all(w->win), MPI_ERR_RMA_SYNC);
}

static void no_new_epoch(struct window *w, MPI_Group self)
{
    REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, w->rank, 0, w->win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_lock_all(0, w->win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_start(self, 0, w->win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_fence(0, w->win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_free(&w->win), MPI_ERR_RMA_SYNC);
}

static void bad_epochs(struct window *w)
{
    MPI_Group self = group_of(w->comm, 1, &w->rank);
    int done;
    watch(w);
    no_access(w);
    REFUSED(MPI_Win_flush_all(w->win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_flush_local_all(w->win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_complete(w->win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_wait(w->win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_test(w->win, &done), MPI_ERR_RMA_SYNC);

    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, w->rank, 0, w->win);
    no_access(w);
    no_new_epoch(w, self);
    MPI_Win_unlock(w->rank, w->win);
    REFUSED(MPI_Win_unlock(w->rank, w->win), MPI_ERR_RMA_SYNC);

    MPI_Win_lock_all(0, w->win);
    no_new_epoch(w, self);
    REFUSED(MPI_Win_unlock(w->rank, w->win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_complete(w->win), MPI_ERR_RMA_SYNC);
    MPI_Win_unlock_all(w->win);
    MPI_Barrier(w->comm);

    MPI_Win_post(self, 0, w->win);
    REFUSED(MPI_Win_post(self, 0, w->win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_free(&w->win), MPI_ERR_RMA_SYNC);
    MPI_Win_start(self, 0, w->win);
    no_access(w);
    no_new_epoch(w, self);
    MPI_Win_complete(w->win);
    MPI_Win_wait(w->win);

    /* An operation makes the fence's epoch a real one. */
    long got;
    MPI_Win_fence(0, w->win);
    MPI_Get(&got, 1, MPI_LONG, w->next, window_at(w, w->next, 0), 1, MPI_LONG, w->win);
    REFUSED(MPI_Win_lock(MPI_LOCK_SHARED, w->next, 0, w->win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_flush(w->next, w->win), MPI_ERR_RMA_SYNC);
    REFUSED(MPI_Win_free(&w->win), MPI_ERR_RMA_SYNC);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, w->win);
    no_access(w);
    MPI_Group_free(&self);
    expect_unharmed(w);
}

/* These products wrap round to places inside the window. */
static void overflow(void)
{
    const MPI_Count wraps = (INT64_C(1) << 61) + 1;
    struct window w = window_open_on(MPI_COMM_WORLD, ALLOCATED, BYTES, sizeof(long), NULL);
    watch(&w);
    MPI_Win_lock_all(0, w.win);
    REFUSED(MPI_Put(origin, 1, MPI_LONG, w.next, wraps, 1, MPI_LONG, w.win), MPI_ERR_RMA_RANGE);
    REFUSED(MPI_Fetch_and_op(origin, result, MPI_LONG, w.next, wraps, MPI_SUM, w.win), MPI_ERR_RMA_RANGE);
    const int codes[] = {
        MPI_Put_c(origin, wraps, MPI_LONG, w.next, 0, wraps, MPI_LONG, w.win),
        MPI_Accumulate_c(origin, wraps, MPI_LONG, w.next, 0, wraps, MPI_LONG, MPI_SUM, w.win),
        MPI_Put(origin, 2, MPI_LONG, w.next, LONGS - 1, 1, MPI_LONG, w.win),
        MPI_Get(result, 1, MPI_LONG, w.next, 0, 2, MPI_LONG, w.win)};
    for (int i = 0; i < LENGTH(codes); i++)
        EXPECT(codes[i] != MPI_SUCCESS, "call %d, whose data fit nowhere, succeeded", i);
    raised[WINDOW] -= LENGTH(codes);

    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(MPI_Put(origin, 1, MPI_LONG, 4321, 0, 1, MPI_LONG, w.win), text, &length);
    EXPECT(strstr(text, "MPI_Put") && strstr(text, "4321"), "'%s' lacks the call or the value", text);
    raised[WINDOW]--;

    MPI_Request request;
    long got;
    MPI_Rget(&got, 1, MPI_LONG, w.next, 0, 1, MPI_LONG, w.win, &request);
    /* The request of an operation that is complete already names no window. */
    const int code = MPI_Request_free(&request);
    REFUSED_ON(raised[WINDOW] ? WINDOW : SELF, code, MPI_ERR_REQUEST);
    MPI_Wait(&request, MPI_STATUS_IGNORE); // NOLINT(clang-analyzer-optin.mpi.MPI-Checker)
    MPI_Win_unlock_all(w.win);
    expect_unharmed(&w);
    window_close(&w);
}

/* An origin that has used a region loses it with the detach. */
static void detached(struct window *w)
{
    long got;
    watch(w);
    MPI_Win_lock_all(0, w->win);
    MPI_Get(&got, 1, MPI_LONG, w->next, window_at(w, w->next, 0), 1, MPI_LONG, w->win);
    MPI_Win_flush_all(w->win);
    MPI_Barrier(w->comm);
    MPI_Win_detach(w->win, w->base);
    MPI_Barrier(w->comm);
    for (enum call call = 0; call < CALLS; call++) {
        const struct operation o = valid(w, call, PLAIN);
        REFUSED(attempt(w, &o), MPI_ERR_RMA_RANGE);
    }
    /* The error says so, but not of memory that was never attached. */
    for (int i = 0; i < 4; i++) {
        char text[MPI_MAX_ERROR_STRING];
        const int target = i / 2 ? w->next : w->rank;
        const int code =
            MPI_Get(&got, 1, MPI_LONG, target, window_at(w, target, i % 2 ? 0 : BYTES), 1, MPI_LONG, w->win);
        REFUSED(code, MPI_ERR_RMA_RANGE);
        MPI_Error_string(code, text, &(int){0});
        EXPECT(!!strstr(text, "has detached") == i % 2, "the error is '%s'", text);
    }
    MPI_Win_unlock_all(w->win);
    MPI_Barrier(w->comm);
    MPI_Win_attach(w->win, w->base, BYTES);
    expect_unharmed(w);
}

static void bad_handles(void)
{
    struct window w = window_open(ALLOCATED, BYTES), gone = window_open(ALLOCATED, BYTES);
    MPI_Datatype type, freed_type;
    MPI_Type_contiguous(1, MPI_LONG, &type);
    MPI_Type_commit(&type);
    freed_type = type;
    MPI_Type_free(&type);
    MPI_Win handles[] = {MPI_WIN_NULL, gone.win, (MPI_Win)MPI_COMM_WORLD, (MPI_Win)0};
    window_close(&gone);
    watch(&w);
    MPI_Win_lock_all(0, w.win);
    REFUSED(MPI_Put(origin, 1, freed_type, w.next, 0, 1, freed_type, w.win), MPI_ERR_TYPE);
    MPI_Win_unlock_all(w.win);
    for (int i = 0; i < LENGTH(handles); i++) {
        for (enum call call = 0; call < CALLS; call++) {
            const struct operation o = valid(&w, call, PLAIN);
            MPI_Request request;
            REFUSED_ON(SELF, issue(&o, handles[i], &request), MPI_ERR_WIN);
        }
        REFUSED_ON(SELF, MPI_Win_fence(0, handles[i]), MPI_ERR_WIN);
        REFUSED_ON(SELF, MPI_Win_lock_all(0, handles[i]), MPI_ERR_WIN);
        REFUSED_ON(SELF, MPI_Win_flush(0, handles[i]), MPI_ERR_WIN);
        REFUSED_ON(SELF, MPI_Win_sync(handles[i]), MPI_ERR_WIN);
        REFUSED_ON(SELF, MPI_Win_free(&handles[i]), MPI_ERR_WIN);
    }
    expect_unharmed(&w);
    window_close(&w);
}

static void bad_windows(void)
{
    const MPI_Aint too_much = (MPI_Aint)32 << 40, on_one_rank = rank == 1 ? too_much : 8;
    MPI_Comm node = node_of(MPI_COMM_WORLD);
    MPI_Win win;
    void *base;
    int on_node;
    MPI_Comm_size(node, &on_node);
    MPI_Comm_free(&node);
    REFUSED_ON(WORLD, MPI_Win_create(origin, -1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_SIZE);
    REFUSED_ON(WORLD, MPI_Win_create(origin, 8, 0, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_DISP);
    REFUSED_ON(SELF, MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_NULL, &win), MPI_ERR_COMM);
    REFUSED_ON(SELF, MPI_Alloc_mem(too_much, MPI_INFO_NULL, &base), MPI_ERR_NO_MEM);
    REFUSED_ON(WORLD, MPI_Win_allocate(on_one_rank, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win),
               MPI_ERR_NO_MEM);
    REFUSED_ON(WORLD, MPI_Win_allocate(INTPTR_MAX, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win),
               MPI_ERR_NO_MEM);
    const bool one_node = on_node == ranks;
    REFUSED_ON(
        WORLD,
        MPI_Win_allocate_shared(one_node ? on_one_rank : 8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win),
        one_node ? MPI_ERR_NO_MEM : MPI_ERR_RMA_SHARED);
}

static void never_called(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
    EXPECT(false, "an accumulate ran a user's operation");
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(count_on_comm, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Errhandler_free(&handler);
    MPI_Op_create(never_called, 1, &user_op);
    MPI_Type_contiguous(1, MPI_LONG, &uncommitted);
    MPI_Type_vector(2, 1, LONGS, MPI_LONG, &strided);
    MPI_Type_vector(2, 1, -1, MPI_LONG, &backward);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_LONG, MPI_DOUBLE},
                           &mixed);
    MPI_Type_commit(&strided);
    MPI_Type_commit(&backward);
    MPI_Type_commit(&mixed);

    bad_windows();
    on_every_memory(BYTES, bad_arguments);
    on_main_memories(BYTES, bad_epochs);
    overflow();
    struct window w = window_open(DYNAMIC_MIXED, BYTES);
    detached(&w);
    window_close(&w);
    bad_handles();

    MPI_Type_free(&uncommitted);
    MPI_Type_free(&strided);
    MPI_Type_free(&backward);
    MPI_Type_free(&mixed);
    MPI_Op_free(&user_op);
    return test_finish();
}
