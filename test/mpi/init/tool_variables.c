/* MPI_T's lists, strings, sessions and errors, and a setting that is written before the start. */
/* ranks: 2 */
/* paths: node */
#include <string.h>

#include "test/mpi/expect.h"

#define OK(call) EXPECT_EQUAL(call, MPI_SUCCESS)

static MPI_T_cvar_handle control(const char *name)
{
    int index, count;
    MPI_T_cvar_handle handle;
    OK(MPI_T_cvar_get_index(name, &index));
    OK(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    return handle;
}

/* Each variable is in one category, and is found again by its name. */
static void lists(void)
{
    int categories, cvars, pvars, seen_cvars = 0, seen_pvars = 0, members[200], found, class, count;
    char name[64], meaning[200];
    OK(MPI_T_category_get_num(&categories));
    OK(MPI_T_cvar_get_num(&cvars));
    OK(MPI_T_pvar_get_num(&pvars));
    for (int category = 0, controls, counters; category < categories; category++) {
        OK(MPI_T_category_get_info(category, name, &(int){64}, NULL, NULL, &controls, &counters, NULL));
        OK(MPI_T_category_get_index(name, &found));
        EXPECT_EQUAL(found, category);
        OK(MPI_T_category_get_cvars(category, 200, members));
        for (int i = 0; i < controls; i++) {
            OK(MPI_T_cvar_get_info(members[i], name, &(int){64}, NULL, NULL, NULL, meaning, &(int){200}, NULL,
                                   NULL));
            OK(MPI_T_cvar_get_index(name, &found));
            EXPECT(found == seen_cvars++ && *meaning, "%s is variable %d", name, found);
        }
        OK(MPI_T_category_get_pvars(category, 200, members));
        for (int i = 0; i < counters; i++) {
            OK(MPI_T_pvar_get_info(members[i], name, &(int){64}, NULL, &class, NULL, NULL, NULL, NULL, NULL,
                                   NULL, NULL, NULL));
            OK(MPI_T_pvar_get_index(name, class, &found));
            EXPECT_EQUAL(found, seen_pvars++);
            EXPECT_EQUAL(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_TIMER, &found), MPI_T_ERR_INVALID_NAME);
        }
    }
    EXPECT(cvars && pvars && seen_cvars == cvars && seen_pvars == pvars, "the categories leave some out");
    members[1] = -1;
    OK(MPI_T_category_get_cvars(0, 1, members));
    EXPECT_EQUAL(members[1], -1);
    EXPECT_EQUAL(MPI_T_category_get_num_events(categories, &count), MPI_T_ERR_INVALID_INDEX);
    EXPECT_EQUAL(MPI_T_cvar_get_index("any", &found), MPI_T_ERR_INVALID_NAME);
    EXPECT(MPI_T_event_get_num(&count) == MPI_SUCCESS && count == 0, "%d events", count);

    int length = 0;
    OK(MPI_T_category_get_info(0, name, &length, NULL, NULL, NULL, NULL, NULL));
    EXPECT_EQUAL(length, sizeof "settings");
    length = 4;
    OK(MPI_T_category_get_info(0, name, &length, NULL, NULL, NULL, NULL, NULL));
    EXPECT(length == 4 && strcmp(name, "set") == 0, "'%s' of length %d", name, length);
}

static void sessions(void)
{
    MPI_T_pvar_session one, other;
    MPI_T_pvar_handle handle;
    unsigned long long value = 5;
    int count;
    OK(MPI_T_pvar_session_create(&one));
    OK(MPI_T_pvar_session_create(&other));
    EXPECT_EQUAL(MPI_T_pvar_handle_alloc(one, -1, NULL, &handle, &count), MPI_T_ERR_INVALID_INDEX);
    OK(MPI_T_pvar_handle_alloc(one, 0, NULL, &handle, &count));
    OK(MPI_T_pvar_write(one, handle, &value));
    OK(MPI_T_pvar_reset(other, MPI_T_PVAR_ALL_HANDLES));
    EXPECT(MPI_T_pvar_readreset(one, handle, &value) == MPI_SUCCESS && value == 5, "read %llu", value);
    EXPECT(MPI_T_pvar_read(one, handle, &value) == MPI_SUCCESS && value == 0, "read %llu", value);
    EXPECT_EQUAL(MPI_T_pvar_read(one, handle, NULL), MPI_T_ERR_INVALID);
    EXPECT_EQUAL(MPI_T_pvar_read(other, handle, &value), MPI_T_ERR_INVALID_HANDLE);
    EXPECT_EQUAL(MPI_T_pvar_read(one, MPI_T_PVAR_ALL_HANDLES, &value), MPI_T_ERR_INVALID_HANDLE);
    MPI_T_pvar_handle freed = handle;
    OK(MPI_T_pvar_handle_free(one, &handle));
    EXPECT(handle == MPI_T_PVAR_HANDLE_NULL, "the handle stays");
    EXPECT_EQUAL(MPI_T_pvar_start(one, freed), MPI_T_ERR_INVALID_HANDLE);
    OK(MPI_T_pvar_session_free(&other));
    EXPECT_EQUAL(MPI_T_pvar_start(other, MPI_T_PVAR_ALL_HANDLES), MPI_T_ERR_INVALID_SESSION);

    OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &count));
    OK(MPI_T_finalize());
    OK(MPI_T_pvar_handle_alloc(one, 0, NULL, &handle, &count));
    OK(MPI_T_finalize());
    EXPECT_EQUAL(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &count));
    EXPECT_EQUAL(MPI_T_pvar_start(one, handle), MPI_T_ERR_INVALID_SESSION);
}

int main(void)
{
    static char text[2000];
    int number;
    EXPECT_EQUAL(MPI_T_cvar_get_num(&number), MPI_T_ERR_NOT_INITIALIZED);
    OK(MPI_T_init_thread(MPI_THREAD_SINGLE, &number));
    lists();
    MPI_T_cvar_handle node_size = control("ORIEL_NODE_SIZE"), queue = control("LINK_QUEUE_MOST");
    EXPECT(MPI_T_cvar_read(queue, &number) == MPI_SUCCESS && number == 256, "the queue holds %d", number);
    EXPECT_EQUAL(MPI_T_cvar_write(queue, &number), MPI_T_ERR_CVAR_SET_NEVER);
    OK(MPI_T_cvar_handle_free(&queue));
    EXPECT_EQUAL(MPI_T_cvar_read(queue, &number), MPI_T_ERR_INVALID_HANDLE);
    EXPECT_EQUAL(MPI_T_cvar_write(node_size, memset(text, '1', sizeof text - 1)), MPI_T_ERR_INVALID);
    OK(MPI_T_cvar_write(node_size, "1"));

    test_start(MPI_THREAD_SINGLE);
    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &number);
    MPI_Comm_free(&node);
    EXPECT_EQUAL(number, 1);
    EXPECT_EQUAL(MPI_T_cvar_write(node_size, "2"), MPI_T_ERR_CVAR_SET_NOT_NOW);
    test_finish();

    EXPECT(MPI_T_cvar_read(node_size, text) == MPI_SUCCESS && strcmp(text, "1") == 0, "read '%s'", text);
    sessions();
    return MPI_T_finalize();
}
