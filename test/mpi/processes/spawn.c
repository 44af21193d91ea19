/* Parents and children work together, whoever is the root. Two jobs that never met are joined through their
 * parents. A spawn that fails is an error with its reason on every rank, and the job goes on. */
/* ranks: 3 */
#include <limits.h>
#include <unistd.h>

#include "test/mpi/processes/together.h"

static int attribute(int keyval)
{
    int *value, found;
    MPI_Comm_get_attr(MPI_COMM_WORLD, keyval, &value, &found);
    EXPECT(found, "attribute %d is missing", keyval);
    return *value;
}

static void meet(MPI_Comm between, int child)
{
    const char *cut = getenv("ORIEL_NODE_SIZE");
    const int neighbours = work_together(between, child);
    int remote;
    MPI_Comm_remote_size(between, &remote);
    if (!cut || !strcmp(cut, "0"))
        EXPECT_EQUAL(neighbours, ranks + remote);
}

/* The first children and the parents are one group, and the second children the other. */
static void introduce(MPI_Comm first, MPI_Comm second, int generation)
{
    MPI_Comm group = MPI_COMM_WORLD, bridge = MPI_COMM_NULL, between;
    if (generation < 2)
        MPI_Intercomm_merge(first, generation, &group);
    if (generation != 1)
        MPI_Intercomm_merge(second, generation, &bridge);
    MPI_Intercomm_create(group, 0, bridge, generation == 2 ? 0 : ranks, 5, &between);
    work_together(between, generation == 2);
    MPI_Comm_disconnect(&between);
    if (generation < 2)
        MPI_Comm_free(&group);
    if (generation != 1)
        MPI_Comm_free(&bridge);
}

static void be_child(MPI_Comm parent, char **argv)
{
    char text[PATH_MAX];
    MPI_Comm_get_name(parent, text, &(int){0});
    EXPECT(!strcmp(text, "MPI_COMM_PARENT"), "the parent is named '%s'", text);
    const int generation = strcmp(argv[1], "first child") ? 2 : 1;
    int universe, parents;
    MPI_Bcast(&universe, 1, MPI_INT, 0, parent);
    MPI_Comm_remote_size(parent, &parents);
    EXPECT(attribute(MPI_UNIVERSE_SIZE) >= universe && attribute(MPI_UNIVERSE_SIZE) >= parents + ranks,
           "the universe has shrunk, or lacks some who run");
    EXPECT_EQUAL(attribute(MPI_APPNUM), generation == 2 && rank > 0);
    if (attribute(MPI_APPNUM)) {
        EXPECT(!strcmp(argv[1], "") && !strcmp(argv[2], ":") && !argv[3], "the arguments have changed");
        EXPECT(getcwd(text, sizeof text) && !strcmp(text, "/"), "wdir gave '%s'", text);
        EXPECT(getenv("COLOUR") && !strcmp(getenv("COLOUR"), "dark red"), "env was not obeyed");
    }
    meet(parent, 1);
    introduce(parent, parent, generation);
    if (generation == 2) { /* it leaves while connected, and before its message is received */
        MPI_Send(&rank, 1, MPI_INT, 1, 0, parent);
        MPI_Comm_free(&parent);
    } else {
        MPI_Comm_disconnect(&parent);
    }
    MPI_Comm_get_parent(&parent);
    EXPECT(parent == MPI_COMM_NULL, "the parent is still there");
}

static int try(const char *command, int count, const char *key, const char *value)
{
    MPI_Info info;
    MPI_Comm children = MPI_COMM_SELF;
    int codes[2] = {0, 0};
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    const int code = MPI_Comm_spawn(command, MPI_ARGV_NULL, count, info, 1, MPI_COMM_WORLD, &children, codes);
    EXPECT(children == MPI_COMM_NULL, "a failure gave a communicator");
    EXPECT(rank != 1 || count < 1 || codes[count - 1] == code, "the error codes do not tell");
    MPI_Info_free(&info);
    return code;
}

static void fail(const char *self)
{
    MPI_Comm children;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    EXPECT_REASON(try("./no such program", 2, "unknown", "x"), MPI_ERR_SPAWN, "No such file");
    EXPECT_REASON(try("true", 1, "unknown", "x"), MPI_ERR_SPAWN, "exited with status 0 before MPI_Init");
    EXPECT_REASON(try(self, 1, "wdir", "/no/such/place"), MPI_ERR_SPAWN, "cannot enter the directory");
    EXPECT_REASON(try(self, 1, "host", "a[2-"), MPI_ERR_SPAWN, "the hint 'host'");
    EXPECT_REASON(try(self, -1, "unknown", "x"), MPI_ERR_ARG, "maxprocs is -1");
    EXPECT_ERROR(
        MPI_Comm_spawn(self, MPI_ARGV_NULL, 1, MPI_INFO_NULL, ranks, MPI_COMM_WORLD, &children, NULL),
        MPI_ERR_ROOT);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

static void be_parent(char *self)
{
    MPI_Comm first, second;
    int codes[3] = {-1, -1, -1}, universe = attribute(MPI_UNIVERSE_SIZE);
    fail(self);
    MPI_Comm_spawn(rank ? "ignored" : self, (char *[]){"first child", NULL}, 2, MPI_INFO_NULL, 0,
                   MPI_COMM_WORLD, &first, codes);
    EXPECT(!codes[0] && !codes[1] && codes[2], "the error codes are wrong");
    MPI_Bcast(&universe, 1, MPI_INT, rank ? MPI_PROC_NULL : MPI_ROOT, first);
    meet(first, 0);

    char directory[PATH_MAX], *name = strrchr(realpath(self, directory), '/');
    *name++ = '\0';
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "wdir", "/");
    MPI_Info_set(info, "path", directory);
    MPI_Info_set(info, "env", "A=1\r\nCOLOUR=dark red\r\n");
    MPI_Comm_spawn_multiple(
        2, (char *[]){self, name}, (char **[]){(char *[]){"second", NULL}, (char *[]){"", ":", NULL}},
        (int[]){1, 2}, (MPI_Info[]){MPI_INFO_NULL, info}, 1, MPI_COMM_WORLD, &second, MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    MPI_Bcast(&universe, 1, MPI_INT, rank ? MPI_PROC_NULL : MPI_ROOT, second);
    meet(second, 0);
    introduce(first, second, 0);
    MPI_Comm_disconnect(&first);
    for (int child = 0, value; rank == 1 && child < 3; child++) {
        MPI_Recv(&value, 1, MPI_INT, child, 0, second, MPI_STATUS_IGNORE);
        EXPECT_EQUAL(value, child);
    }
    MPI_Comm_free(&second);
}

int main(int argc, char **argv)
{
    MPI_Comm parent;
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_get_parent(&parent);
    EXPECT((parent != MPI_COMM_NULL) == (argc > 1), "only children have a parent");
    if (argc > 1)
        be_child(parent, argv);
    else
        be_parent(argv[0]);
    return test_finish();
}
