/* What a window carries: predefined and cached attributes, its group, name, hints and error handler. */
/* ranks: 3 */
#include "window.h"

static void *attribute(MPI_Win win, int key)
{
    void *value = NULL;
    int found = 0;
    MPI_Win_get_attr(win, key, &value, &found);
    EXPECT(found, "attribute %d is missing", key);
    return value;
}

static void predefined(struct window *w)
{
    const bool dynamic = is_dynamic(w->memory);
    const int flavor = w->memory == ALLOCATED ? MPI_WIN_FLAVOR_ALLOCATE
                       : w->memory == SHARED  ? MPI_WIN_FLAVOR_SHARED
                       : dynamic              ? MPI_WIN_FLAVOR_DYNAMIC
                                              : MPI_WIN_FLAVOR_CREATE;
    const int model = *(int *)attribute(w->win, MPI_WIN_MODEL);
    EXPECT_EQUAL(*(int *)attribute(w->win, MPI_WIN_CREATE_FLAVOR), flavor);
    EXPECT(attribute(w->win, MPI_WIN_BASE) == (dynamic ? MPI_BOTTOM : w->base), "wrong MPI_WIN_BASE");
    EXPECT_EQUAL(*(MPI_Aint *)attribute(w->win, MPI_WIN_SIZE), dynamic ? 0 : w->bytes);
    EXPECT_EQUAL(*(int *)attribute(w->win, MPI_WIN_DISP_UNIT), 1);
    EXPECT(model == MPI_WIN_UNIFIED || model == MPI_WIN_SEPARATE, "the model is %d", model);
}

/* The window keeps its group and works on, though its communicator is freed. */
static void outlives_its_communicator(void)
{
    MPI_Comm reversed;
    MPI_Group of_comm, of_window;
    MPI_Win win;
    int *cell, relation;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    MPI_Comm_group(reversed, &of_comm);
    MPI_Win_allocate(sizeof(int), 12 + rank, MPI_INFO_NULL, reversed, &cell, &win);
    MPI_Comm_free(&reversed);
    MPI_Win_get_group(win, &of_window);
    MPI_Group_compare(of_comm, of_window, &relation);
    EXPECT_EQUAL(relation, MPI_IDENT);
    EXPECT_EQUAL(*(int *)attribute(win, MPI_WIN_DISP_UNIT), 12 + rank);

    /* Groups name processes, and a put names a rank of the window. */
    MPI_Group partner = group_of(MPI_COMM_WORLD, 1, (int[]){ranks - 1 - rank});
    MPI_Win_post(partner, 0, win);
    MPI_Win_start(partner, 0, win);
    MPI_Group_free(&partner);
    MPI_Put(&rank, 1, MPI_INT, rank, 0, 1, MPI_INT, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    EXPECT_EQUAL(*cell, ranks - 1 - rank);
    MPI_Win_free(&win);
    MPI_Group_free(&of_comm);
    MPI_Group_free(&of_window);
}

static int add_to_total(MPI_Win win, int key, void *value, void *total)
{
    (void)win, (void)key;
    *(int *)total += *(int *)value;
    return MPI_SUCCESS;
}

static void cached(void)
{
    struct window w = window_open(ALLOCATED, 8);
    int key, deleted = 0, found, values[] = {1, 10, 100};
    void *value;
    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, add_to_total, &key, &deleted);
    MPI_Win_get_attr(w.win, key, &value, &found);
    EXPECT(!found, "an attribute that was never set was found");
    MPI_Win_set_attr(w.win, key, &values[0]);
    MPI_Win_set_attr(w.win, key, &values[1]);
    EXPECT(attribute(w.win, key) == &values[1], "the second value did not replace the first");
    EXPECT_EQUAL(deleted, 1);
    MPI_Win_delete_attr(w.win, key);
    MPI_Win_get_attr(w.win, key, &value, &found);
    EXPECT(!found && deleted == 11, "deleting left found = %d and the total %d", found, deleted);
    MPI_Win_set_attr(w.win, key, &values[2]);
    MPI_Win_free_keyval(&key);
    EXPECT_EQUAL(key, MPI_KEYVAL_INVALID);
    window_close(&w);
    EXPECT_EQUAL(deleted, 111);
}

static void names(struct window *w)
{
    char name[MPI_MAX_OBJECT_NAME], too_long[2 * MPI_MAX_OBJECT_NAME] = "";
    int length;
    MPI_Win_get_name(MPI_WIN_NULL, name, &length);
    EXPECT(length == 12 && strcmp(name, "MPI_WIN_NULL") == 0, "the null window is called '%s'", name);
    MPI_Win_get_name(w->win, name, &length);
    EXPECT(length == 0 && !name[0], "a new window is called '%s'", name);
    MPI_Win_set_name(w->win, "bay \"%s\"");
    MPI_Win_get_name(w->win, name, &length);
    EXPECT(length == 8 && strcmp(name, "bay \"%s\"") == 0, "the name is '%s'", name);
    memset(too_long, 'w', sizeof too_long - 1);
    MPI_Win_set_name(w->win, too_long);
    MPI_Win_get_name(w->win, name, &length);
    EXPECT(length == MPI_MAX_OBJECT_NAME - 1 && strlen(name) == (size_t)length, "cut to %d", length);
}

/* A hint may be ignored, so either value will do. NULL stands for a missing key. */
static void expect_hint(MPI_Win win, const char *key, const char *one, const char *other)
{
    char value[MPI_MAX_INFO_VAL];
    int length = sizeof value, found;
    MPI_Info info;
    MPI_Win_get_info(win, &info);
    MPI_Info_get_string(info, key, &length, value, &found);
    MPI_Info_free(&info);
    EXPECT(found ? one && (!strcmp(value, one) || !strcmp(value, other)) : !one, "%s is %s", key,
           found ? value : "missing");
}

static void hints(void)
{
    MPI_Info info;
    MPI_Win win;
    int *cell;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &cell, &win);
    expect_hint(win, "no_locks", "false", "false");
    expect_hint(win, "accumulate_ordering", "rar,raw,war,waw", "rar,raw,war,waw");
    expect_hint(win, "accumulate_ops", "same_op_no_op", "same_op_no_op");
    expect_hint(win, "same_size", "false", "false");
    expect_hint(win, "same_disp_unit", "false", "false");
    expect_hint(win, "mpi_accumulate_granularity", "0", "0");
    MPI_Win_free(&win);

    MPI_Info_create(&info);
    MPI_Info_set(info, "no_locks", "true");
    MPI_Info_set(info, "same_size", "true");
    MPI_Info_set(info, "same_disp_unit", "true");
    MPI_Info_set(info, "accumulate_ops", "same_op");
    MPI_Info_set(info, "mpi_accumulate_granularity", "8");
    MPI_Info_set(info, "unheard_of", "1");
    MPI_Win_allocate(sizeof(int), sizeof(int), info, MPI_COMM_WORLD, &cell, &win);
    MPI_Info_free(&info);
    MPI_Info_create(&info);
    MPI_Info_set(info, "accumulate_ordering", "none");
    MPI_Win_set_info(win, info);
    MPI_Info_free(&info);
    expect_hint(win, "no_locks", "true", "true");
    expect_hint(win, "accumulate_ordering", "none", "rar,raw,war,waw");
    expect_hint(win, "unheard_of", NULL, NULL);

    *cell = 0;
    MPI_Win_fence(0, win);
    for (int target = 0; target < ranks; target++)
        MPI_Accumulate(&ranks, 1, MPI_INT, target, 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(0, win);
    EXPECT_EQUAL(*cell, ranks * ranks);
    MPI_Win_free(&win);
}

static void expect_granularity(const char *given, const char *expected)
{
    struct window w = window_open_hinted(MPI_COMM_WORLD, ALLOCATED, 8, 1, NULL, given);
    MPI_Info later = granularity_hint("2");
    MPI_Win_set_info(w.win, later);
    MPI_Info_free(&later);
    expect_hint(w.win, "mpi_accumulate_granularity", expected, expected);
    window_close(&w);
}

/* It is settled when the window is made, as the largest that any rank gives. A bad value counts as none. */
static void granularity(void)
{
    expect_granularity(NULL, "0");
    expect_granularity("8", "8");
    expect_granularity("-8", "0");
    expect_granularity("fine", "0");
    expect_granularity(rank == ranks - 1 ? "8589934592" : rank ? "1" : NULL, "8589934592");
}

static MPI_Win handled_window;
static int handled_code;

static void remember(MPI_Win *win, int *code, ...)
{
    handled_window = *win;
    handled_code = *code;
}

/* A window starts with the fatal handler, whatever its communicator has. */
static void handlers(void)
{
    MPI_Errhandler made, got;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    struct window w = window_open(HEAP, 8);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Win_get_errhandler(w.win, &got);
    EXPECT(got == MPI_ERRORS_ARE_FATAL, "a new window's handler is not the fatal one");
    MPI_Errhandler_free(&got);

    MPI_Win_create_errhandler(remember, &made);
    MPI_Win_set_errhandler(w.win, made);
    MPI_Win_get_errhandler(w.win, &got);
    EXPECT(got == made, "the handler that was set is not the one got");
    MPI_Errhandler_free(&got);
    MPI_Errhandler_free(&made);
    EXPECT_EQUAL(MPI_Win_call_errhandler(w.win, MPI_ERR_OTHER), MPI_SUCCESS);
    EXPECT(handled_window == w.win && handled_code == MPI_ERR_OTHER, "the handler got code %d", handled_code);
    window_close(&w);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    on_every_memory(24 + 8 * (size_t)rank, predefined);
    outlives_its_communicator();
    cached();
    on_main_memories(8, names);
    hints();
    granularity();
    handlers();
    return test_finish();
}
