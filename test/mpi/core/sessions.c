/* Sessions after MPI_Finalize, several at once, and one after another at times that differ between ranks.
 * The argument "around" opens one before MPI_Init instead, and closes it after MPI_Finalize. */
/* ranks: 3 */
#include <string.h>

#include "test/mpi/expect.h"

static MPI_Session open_session(void)
{
    MPI_Session session;
    EXPECT_EQUAL(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session), MPI_SUCCESS);
    return session;
}

static void count_members(MPI_Session session, const char *pset, int expected)
{
    MPI_Comm comm = comm_of_set(session, pset);
    MPI_Win win;
    int count, *counter;
    MPI_Allreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, comm);
    EXPECT_EQUAL(count, expected);

    void *buffer;
    int size;
    MPI_Comm copy;
    MPI_Comm_split(comm, rank, 0, &copy);
    MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0);
    MPI_Bsend(&expected, 1, MPI_INT, 0, 0, copy);
    MPI_Recv(&size, 1, MPI_INT, 0, 0, copy, MPI_STATUS_IGNORE);
    EXPECT_EQUAL(size, expected);
    MPI_Session_detach_buffer(session, &buffer, &size);
    MPI_Comm_free(&copy);

    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &counter, &win);
    *counter = 0;
    MPI_Win_fence(0, win);
    for (int target = 0; target < count; target++)
        MPI_Accumulate(&count, 1, MPI_INT, target, 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(0, win);
    EXPECT_EQUAL(*counter, count * count);
    MPI_Win_free(&win);
    MPI_Comm_free(&comm);
}

static void queries(void)
{
    MPI_Info info;
    MPI_Session session;
    char text[MPI_MAX_PSET_NAME_LEN];
    int count, flag, length = 0;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", "plenty");
    EXPECT_ERROR(MPI_Session_init(info, MPI_ERRORS_RETURN, &session), MPI_ERR_INFO_VALUE);
    MPI_Info_set(info, "thread_level", "MPI_THREAD_FUNNELED");
    MPI_Session_init(info, MPI_ERRORS_RETURN, &session);
    MPI_Info_free(&info);
    MPI_Session_get_info(session, &info);
    MPI_Info_get(info, "thread_level", 40, text, &flag);
    EXPECT(flag && strcmp(text, "MPI_THREAD_FUNNELED") == 0, "wrong thread level");
    MPI_Info_free(&info);

    MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, NULL);
    MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, text);
    EXPECT(count == 2 && strcmp(text, "mpi://WORLD") == 0, "%d sets, the first %s", count, text);
    MPI_Session_get_pset_info(session, text, &info);
    MPI_Info_get(info, "mpi_size", 40, text, &flag);
    EXPECT_EQUAL(strtol(text, NULL, 10), ranks);
    MPI_Info_free(&info);

    MPI_Group group;
    MPI_Comm comm;
    MPI_Session other;
    EXPECT_ERROR(MPI_Group_from_session_pset(session, "mpi://MOON", &group), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_Session_init((MPI_Info)MPI_COMM_SELF, MPI_ERRORS_RETURN, &other), MPI_ERR_INFO);
    EXPECT_ERROR(MPI_Comm_create_from_group(MPI_GROUP_NULL, "", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm),
                 MPI_ERR_GROUP);
    MPI_Session_finalize(&session);
}

int main(int argc, char **argv)
{
    MPI_Session first = argc > 1 ? open_session() : MPI_SESSION_NULL;
    int flag;
    MPI_Initialized(&flag);
    EXPECT(!flag, "a session counts as MPI_Init");
    test_start(MPI_THREAD_SINGLE);
    test_finish();
    MPI_Finalized(&flag);
    EXPECT(flag, "MPI_Finalize does not count");

    if (first == MPI_SESSION_NULL)
        first = open_session();
    MPI_Session second = open_session();
    count_members(first, "mpi://WORLD", ranks);
    MPI_Session_finalize(&first);
    count_members(second, "mpi://world", ranks);
    MPI_Session_finalize(&second);
    for (int i = 0; i < rank; i++) {
        first = open_session();
        count_members(first, "mpi://SELF", 1);
        MPI_Session_finalize(&first);
    }
    queries();
    first = open_session();
    count_members(first, "mpi://WORLD", ranks);
    return MPI_Session_finalize(&first);
}
