/* Runs seeded random RMA programs, and holds every window and result against a sequential model. */
/* ranks: 5 */
/* sources: random_plan.c random_run.c random_stop.c */
/* threads */
#include "random.h"

#include <getopt.h>
#include <signal.h>
#include <unistd.h>

static const char usage[] =
    "Usage: mpiexec -n RANKS random [OPTION]...\n"
    "  --seed N      the first program's seed; the others count up from it (default: 1)\n"
    "  --programs N  how many programs to run (default: 60)\n"
    "  --seconds N   run programs for so long instead\n"
    "  --threads WHO which ranks ask for MPI_THREAD_MULTIPLE and use it: all, odd or none (default: odd)\n"
    "  --no-stops    never stop a rank with SIGSTOP, as a debugger may need\n"
    "  --race        leave one needed synchronisation out of each program, say where, and compare nothing\n"
    "  --print       list each program's steps\n";

enum { HANG_SECONDS = 120 };

static struct {
    uint64_t seed, programs, seconds;
    const char *threads;
    bool race, print, no_stops;
} options = {.seed = 1, .programs = 60, .threads = "odd"};

static char last_words[80];

/* A hang or a crash names its seed too. */
static void on_signal(int number)
{
    if (write(STDERR_FILENO, last_words, strlen(last_words)) < 0)
        _exit(1);
    signal(number, SIG_DFL);
    raise(number);
}

/* The rank, before MPI_Init. */
static long launched_rank(void)
{
    const char *number = getenv("PMIX_RANK");
    return number ? strtol(number, NULL, 10) : 0;
}

static bool parse(int argc, char **argv)
{
    static const struct option known[] = {
        {"seed", required_argument, NULL, 's'},    {"programs", required_argument, NULL, 'p'},
        {"seconds", required_argument, NULL, 't'}, {"race", no_argument, NULL, 'r'},
        {"print", no_argument, NULL, 'l'},         {"threads", required_argument, NULL, 'm'},
        {"no-stops", no_argument, NULL, 'n'},      {0}};
    opterr = launched_rank() == 0;
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        char *end = "";
        if (option == 'r')
            options.race = true;
        else if (option == 'l')
            options.print = true;
        else if (option == 'm')
            options.threads = optarg;
        else if (option == 'n')
            options.no_stops = true;
        else if (option != '?')
            *(option == 's'   ? &options.seed
              : option == 'p' ? &options.programs
                              : &options.seconds) = strtoull(optarg, &end, 10);
        if (option == '?' || *end)
            return false;
    }
    return optind == argc && (strcmp(options.threads, "all") == 0 || strcmp(options.threads, "odd") == 0 ||
                              strcmp(options.threads, "none") == 0);
}

static void print(const struct program *program)
{
    if (options.print) {
        printf("seed %llu: %s memory, %s, %d ranks, granularity %s\n", (unsigned long long)program->seed,
               memory_names[program->memory], program->element->name, program->members,
               program->granularity ? program->granularity : "unset");
        for (int i = 0; i < program->step_count; i++)
            program_print_step(program, i, stdout);
    }
    if (program->race) {
        printf("seed %llu: nothing orders the put before this step:\n", (unsigned long long)program->seed);
        program_print_step(program, program->race, stdout);
    }
    fflush(stdout);
}

int main(int argc, char **argv)
{
    const bool understood = parse(argc, argv);
    /* The thread level changes a rank's paths, so by default a job has both. */
    struct process me = {.threaded = strcmp(options.threads, "all") == 0 ||
                                     (strcmp(options.threads, "odd") == 0 && launched_rank() % 2)};
    if (understood && !options.no_stops)
        stopper_start();
    test_start(me.threaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    if (!understood) {
        if (rank == 0)
            fputs(usage, stderr);
        test_finish();
        return 2;
    }
    struct process *processes = zeroed((size_t)ranks * sizeof *processes);
    MPI_Comm node = node_of(MPI_COMM_WORLD);
    me.node = rank;
    MPI_Bcast(&me.node, 1, MPI_INT, 0, node);
    MPI_Allgather(&me, 2, MPI_INT, processes, 2, MPI_INT, MPI_COMM_WORLD);
    MPI_Comm_free(&node);
    signal(SIGALRM, on_signal);
#ifndef __SANITIZE_ADDRESS__
    signal(SIGSEGV, on_signal);
#endif

    const double end = seconds() + (double)options.seconds;
    uint64_t done = 0;
    for (int more = 1; more;) {
        const uint64_t seed = options.seed + done++;
        snprintf(last_words, sizeof last_words, "seed %llu: rank %d hung or crashed\n",
                 (unsigned long long)seed, rank);
        alarm(HANG_SECONDS);
        struct program program = program_plan(seed, rank, ranks, processes, options.race);
        if (program.me == 0)
            print(&program);
        program_run(&program);
        program_free(&program);
        more = options.seconds ? seconds() < end : done < options.programs;
        MPI_Bcast(&more, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
    stopper_finish();
    alarm(0);
    if (rank == 0 && !options.race)
        printf("%llu programs from seed %llu agree with the model\n", (unsigned long long)done,
               (unsigned long long)options.seed);
    free(processes);
    return test_finish();
}
