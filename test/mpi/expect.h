/* What every MPI test shares. A test passes by exiting 0; a failed expectation ends the job. */
#ifndef ORIEL_TEST_EXPECT_H
#define ORIEL_TEST_EXPECT_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int rank, ranks;

/* The arguments after the condition are a printf format and its values. */
#define EXPECT(condition, ...)                                             \
    do {                                                                   \
        if (!(condition)) {                                                \
            fprintf(stderr, "%s:%d: rank %d: ", __FILE__, __LINE__, rank); \
            fprintf(stderr, __VA_ARGS__);                                  \
            fputc('\n', stderr);                                           \
            MPI_Abort(MPI_COMM_WORLD, 1);                                  \
            exit(1);                                                       \
        }                                                                  \
    } while (0)

#define EXPECT_EQUAL(actual, expected)                                               \
    do {                                                                             \
        const long long got_ = (long long)(actual), wanted_ = (long long)(expected); \
        EXPECT(got_ == wanted_, "%s is %lld, not %lld", #actual, got_, wanted_);     \
    } while (0)

/* The call's error handler must be MPI_ERRORS_RETURN. */
#define EXPECT_ERROR(call, expected)                                                        \
    do {                                                                                    \
        int class_ = MPI_SUCCESS;                                                           \
        MPI_Error_class(call, &class_);                                                     \
        EXPECT(class_ == (expected), "%s gave class %d, not %s", #call, class_, #expected); \
    } while (0)

static inline void test_start(int thread_level)
{
    int provided;
    MPI_Init_thread(NULL, NULL, thread_level, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    EXPECT(provided >= thread_level, "thread level %d was provided, not %d", provided, thread_level);
}

static inline MPI_Comm comm_of_set(MPI_Session session, const char *set)
{
    MPI_Group group;
    MPI_Comm comm;
    MPI_Group_from_session_pset(session, set, &group);
    MPI_Comm_create_from_group(group, set, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    return comm;
}

static inline int test_finish(void)
{
    return MPI_Finalize();
}

#endif
