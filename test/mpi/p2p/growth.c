/* Work that grows as the number of messages, requests, attributes or levels, and not as its square. Where
 * nothing is counted, the size is one at which the square would take many times the time limit. */
/* ranks: 1 */
/* paths: node */
/* beyond the standard */
#include <string.h>
#include <sys/mman.h>

#include "../expect.h"

enum { MANY = 200000, LEVELS = 100000, ALIGNMENT = 65536, LISTED = 8 * ALIGNMENT / sizeof(MPI_Request) };

static _Alignas(ALIGNMENT) MPI_Request requests[MANY];
static int numbers[MANY], indices[MANY];

static void post_receives(int count)
{
    for (int i = 0; i < count; i++)
        MPI_Irecv(&numbers[i], 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[i]);
}

static void send(int tag)
{
    MPI_Send(&tag, 1, MPI_INT, 0, tag, MPI_COMM_SELF);
}

static void reversed_tags(void)
{
    post_receives(MANY);
    for (int tag = MANY; tag--;)
        send(tag);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
    for (int tag = 0; tag < MANY; tag++) {
        EXPECT_EQUAL(numbers[tag], tag);
        send(tag);
    }
    for (int tag = MANY, value; tag--;) {
        MPI_Recv(&value, 1, MPI_INT, tag % 2 ? 0 : MPI_ANY_SOURCE, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        EXPECT_EQUAL(value, tag);
    }
}

static void cancelled_from_the_end(void)
{
    for (int i = 0; i < MANY; i++)
        MPI_Issend(numbers, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &requests[i]);
    for (int i = MANY; i--;)
        MPI_Cancel(&requests[i]);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
}

/* The sends are all under way, so one call can end all of their receives. */
static void some_at_once(void)
{
    post_receives(LISTED);
    for (int i = 0; i < LISTED; i++) {
        MPI_Isend(indices, 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[LISTED]);
        MPI_Request_free(&requests[LISTED]);
    }
    int ended;
    MPI_Waitsome(LISTED, requests, &ended, indices + 1, MPI_STATUSES_IGNORE);
    EXPECT_EQUAL(ended, LISTED);
}

/* A call that read the whole list again would meet pages that it cannot read. */
static void protect_ends(int protection)
{
    EXPECT(!mprotect((char *)requests + ALIGNMENT, ALIGNMENT, protection) &&
               !mprotect((char *)&requests[LISTED] - ALIGNMENT, ALIGNMENT, protection),
           "mprotect failed");
}

static void one_by_one(void)
{
    int flag, index;
    post_receives(LISTED);
    for (int i = 0; i < LISTED; i++) {
        MPI_Ssend(&i, 1, MPI_INT, 0, i, MPI_COMM_SELF);
        if (i == LISTED / 4 || i == LISTED / 2)
            protect_ends(i == LISTED / 4 ? PROT_NONE : PROT_READ | PROT_WRITE);
        if (i < LISTED / 3) {
            MPI_Testall(LISTED, requests, &flag, MPI_STATUSES_IGNORE);
            EXPECT(!flag, "not all were sent");
        }
    }
    for (int i = 0; i < LISTED; i++) {
        MPI_Waitany(LISTED, requests, &index, MPI_STATUS_IGNORE);
        EXPECT_EQUAL(numbers[index], index);
        if (index == LISTED / 2 || index == LISTED * 3 / 4)
            protect_ends(index == LISTED / 2 ? PROT_NONE : PROT_READ | PROT_WRITE);
    }
    MPI_Waitany(LISTED, requests, &index, MPI_STATUS_IGNORE);
    EXPECT_EQUAL(index, MPI_UNDEFINED);

    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    requests[1] = (MPI_Request)MPI_COMM_SELF;
    EXPECT_ERROR(MPI_Waitany(LISTED, requests, &index, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
    EXPECT_ERROR(MPI_Testall(LISTED, requests, &flag, MPI_STATUSES_IGNORE), MPI_ERR_REQUEST);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
}

static void attributes(void)
{
    MPI_Comm copy;
    for (int i = 0; i < MANY; i++) {
        MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &numbers[i], NULL);
        MPI_Comm_set_attr(MPI_COMM_SELF, numbers[i], &numbers[i]);
    }
    MPI_Comm_dup(MPI_COMM_SELF, &copy);
    for (int i = 0, flag, *value; i < MANY; i++) {
        MPI_Comm_delete_attr(MPI_COMM_SELF, numbers[i]);
        MPI_Comm_get_attr(copy, numbers[i], (void *)&value, &flag);
        EXPECT(flag && value == &numbers[i], "attribute %d was not copied", i);
        MPI_Comm_free_keyval(&numbers[i]);
    }
    MPI_Comm_free(&copy);
}

/* Each level is the one below, moved by a byte, and one more byte before or after it in the type map. */
static void deep_type(void)
{
    static unsigned char data[4 * LEVELS], packed[LEVELS], external[LEVELS];
    static int places[2 * LEVELS];
    int first = LEVELS, end = LEVELS;
    unsigned seed = 1;
    MPI_Datatype type, below;
    MPI_Type_contiguous(0, MPI_BYTE, &type);
    for (int level = 1; level <= LEVELS; level++) {
        const int after = rand_r(&seed) % 4 != 0, place = rand_r(&seed) % (3 * LEVELS);
        MPI_Aint displacements[] = {place, 1, place};
        MPI_Datatype leaf = level % 2 ? MPI_BYTE : MPI_CHAR, members[] = {leaf, below = type, leaf};
        MPI_Type_create_struct(2, (int[]){1, 1}, displacements + after, members + after, &type);
        MPI_Type_free(&below);
        places[after ? end++ : --first] = place + LEVELS - level;
    }
    MPI_Type_commit(&type);
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (unsigned char)rand_r(&seed);
    MPI_Pack(data, 1, type, packed, LEVELS, &(int){0}, MPI_COMM_SELF);
    for (int i = 0; i < LEVELS; i++)
        EXPECT_EQUAL(packed[i], data[places[first + i]]);
    MPI_Pack_external("external32", data, 1, type, external, LEVELS, &(MPI_Aint){0});
    EXPECT(!memcmp(packed, external, LEVELS), "external32 differs");
    MPI_Type_free(&type);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    reversed_tags();
    cancelled_from_the_end();
    some_at_once();
    one_by_one();
    attributes();
    deep_type();
    return test_finish();
}
