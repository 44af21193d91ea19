/* One side of a meeting between jobs, for processes.sh and the cluster's tests. Its words are steps:
 *
 *     serve FILE, call FILE   accept or connect, with the port's name in the file
 *     offer NAME, find NAME   the same, with a published name
 *     spawn COUNT HOSTS WORDS spawn this program on those hosts, or anywhere for '-', with those steps
 *     many COUNT              spawn one child after another
 *     work                    work with the other side, and say where this rank is and who shares its memory
 *     part                    disconnect
 *     files COUNT             expect to hold the shared memory of at most so many jobs
 *     die, wait, await FILE   the last rank is killed; wait for the other side for ever, or for a file */
#include <signal.h>
#include <unistd.h>

#include "test/mpi/processes/together.h"

static MPI_Comm other;
static int high;

static void await(const char *path)
{
    while (access(path, F_OK))
        usleep(10000);
}

static void serve(const char *name, int published)
{
    char port[MPI_MAX_PORT_NAME];
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        if (published)
            MPI_Publish_name(name, MPI_INFO_NULL, port);
        FILE *file = fopen("port.new", "w");
        EXPECT(file && fprintf(file, "%s\n", port) > 0 && !fclose(file) && !rename("port.new", name),
               "no file");
    }
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
}

static void call(const char *name, int published)
{
    char port[MPI_MAX_PORT_NAME];
    await(name);
    FILE *file = fopen(name, "r");
    EXPECT(file &&
               (published ? !MPI_Lookup_name(name, MPI_INFO_NULL, port) : !!fgets(port, sizeof port, file)),
           "no port");
    fclose(file);
    MPI_Comm_connect(port, MPI_INFO_NULL, ranks - 1, MPI_COMM_WORLD, &other);
    high = 1;
}

static void spawn(const char *self, int count, const char *hosts, const char *steps)
{
    char *copy = strdup(steps), *words[16] = {strtok(copy, " ")};
    for (int i = 0; words[i]; i++)
        words[i + 1] = strtok(NULL, " ");
    MPI_Info info;
    MPI_Info_create(&info);
    if (strcmp(hosts, "-") != 0)
        MPI_Info_set(info, "host", hosts);
    MPI_Comm_spawn(self, words, count, info, 0, MPI_COMM_WORLD, &other, MPI_ERRCODES_IGNORE);
    MPI_Info_free(&info);
    free(copy);
    high = 0;
}

static void work(void)
{
    char host[MPI_MAX_PROCESSOR_NAME];
    MPI_Get_processor_name(host, &(int){0});
    const int neighbours = work_together(other, high);
    printf("%s %d %s %d\n", high ? "high" : "low", rank, getenv("LOGIN_HOST") ? getenv("LOGIN_HOST") : host,
           neighbours);
}

static char **take_step(const char *self, char **word)
{
    const char *step = *word++;
    if (!strcmp(step, "serve") || !strcmp(step, "offer")) {
        serve(*word++, *step == 'o');
    } else if (!strcmp(step, "call") || !strcmp(step, "find")) {
        call(*word++, *step == 'f');
    } else if (!strcmp(step, "spawn")) {
        spawn(self, (int)strtol(word[0], NULL, 10), word[1], word[2]);
        word += 3;
    } else if (!strcmp(step, "many")) {
        for (long count = strtol(*word++, NULL, 10); count > 0; count--) {
            spawn(self, 1, "-", "part");
            MPI_Comm_disconnect(&other);
        }
    } else if (!strcmp(step, "work")) {
        work();
    } else if (!strcmp(step, "part")) {
        MPI_Comm_disconnect(&other);
    } else if (!strcmp(step, "files")) {
        EXPECT(count_shared_files() <= strtol(*word++, NULL, 10), "a dead job's memory is still held");
    } else if (!strcmp(step, "await")) {
        await(*word++);
    } else if (!strcmp(step, "die") && rank == ranks - 1) {
        raise(SIGKILL);
    } else {
        MPI_Recv(NULL, 0, MPI_INT, 0, 99, other == MPI_COMM_NULL ? MPI_COMM_WORLD : other, MPI_STATUS_IGNORE);
    }
    return word;
}

int main(int argc, char **argv)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_get_parent(&other);
    high = other != MPI_COMM_NULL;
    for (char **word = argv + (argc > 0); *word;)
        word = take_step(argv[0], word);
    return test_finish();
}
