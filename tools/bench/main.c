/* oriel-bench's command line: chooses cases, runs them, and prints a table or CSV. */
#include "tools/bench/bench.h"

#include <fnmatch.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_CASES = 1024, NAME_BYTES = 64, LARGEST_SIZE = 4 << 20, EXIT_USAGE = 2 };

static const char *const memory_names[] = {"allocated", "alloc_mem", "malloc", "dynamic", "none"};
static const char *const group_names[GROUPS] = {"main",    "sizes", "origins", "scaling",
                                                "buffers", "files", "threads"};

static const struct row *const tables[] = {bench_rows,          bench_message_rows,     bench_pattern_rows,
                                           bench_handover_rows, bench_application_rows, NULL};

static const char usage[] =
    "Usage: mpiexec -n RANKS oriel-bench [OPTION]... [CASES]...\n"
    "Times one-sided communication on 2 or more ranks, and verifies what it moves.\n"
    "\n"
    "A case is named ROW/MEMORY/SIZE. CASES is a group (main, sizes, origins, scaling, buffers, files,\n"
    "threads), or a shell pattern for a name or its first parts, such as 'get/malloc' or '*/allocated/8'.\n"
    "The default is every group but files, which writes in the current directory, and threads, which puts\n"
    "the whole job under MPI_THREAD_MULTIPLE.\n"
    "MEMORY is allocated, alloc_mem, malloc, dynamic or none.\n"
    "\n"
    "  --memory MEMORY   only this kind of memory; may be repeated\n"
    "  --quick           3 batches of 2 ms for each case\n"
    "  --batches N       report the median of N batches (default: 7)\n"
    "  --batch-ms N      make a batch last about N milliseconds (default: 8)\n"
    "  --repetitions N   make a batch N repetitions long instead\n"
    "  --csv             print comma-separated values\n"
    "  --list            print the cases' names and groups, and run none\n"
    "  --start-only      call MPI_Init and MPI_Finalize, and nothing else\n"
    "  --help, --version\n"
    "\n"
    "Rows:\n";

static struct {
    struct schedule schedule;
    unsigned memories;
    bool csv, list, start_only;
} options = {.schedule = {.batches = 7, .batch_seconds = 8e-3}};

static struct entry {
    struct bench_case what;
    char name[NAME_BYTES];
    unsigned groups;
    bool chosen;
} catalogue[MOST_CASES];
static int catalogue_length;

/* Every rank finds the same fault. MPI is started so that only one of them reports it. */
static _Noreturn void refuse(const char *problem, const char *text)
{
    int started, rank;
    MPI_Initialized(&started);
    if (!started)
        MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        fprintf(stderr, "oriel-bench: %s '%s'; see --help\n", problem, text);
    MPI_Finalize();
    exit(EXIT_USAGE);
}

static long parse_number(const char *text, long most)
{
    char *end, problem[64];
    const long number = strtol(text, &end, 10);
    snprintf(problem, sizeof problem, "expected a number from 1 to %ld, not", most);
    if (*end || number < 1 || number > most)
        refuse(problem, text);
    return number;
}

static unsigned parse_memory(const char *text)
{
    for (unsigned memory = 0; memory <= MEMORY_NONE; memory++)
        if (strcasecmp(text, memory_names[memory]) == 0)
            return 1U << memory;
    refuse("no kind of memory is called", text);
}

static void parse_options(int argc, char **argv)
{
    static const struct option known[] = {{"memory", required_argument, NULL, 'm'},
                                          {"quick", no_argument, NULL, 'q'},
                                          {"batches", required_argument, NULL, 'b'},
                                          {"batch-ms", required_argument, NULL, 't'},
                                          {"repetitions", required_argument, NULL, 'r'},
                                          {"csv", no_argument, NULL, 'c'},
                                          {"list", no_argument, NULL, 'l'},
                                          {"start-only", no_argument, NULL, 's'},
                                          {"help", no_argument, NULL, 'h'},
                                          {"version", no_argument, NULL, 'v'},
                                          {0}};
    for (int option; (option = getopt_long(argc, argv, ":h", known, NULL)) != -1;) {
        switch (option) {
        case 'm':
            options.memories |= parse_memory(optarg);
            break;
        case 'q':
            options.schedule.batches = 3;
            options.schedule.batch_seconds = 2e-3;
            break;
        case 'b':
            options.schedule.batches = (int)parse_number(optarg, MOST_BATCHES);
            break;
        case 't':
            options.schedule.batch_seconds = (double)parse_number(optarg, 60000) / 1e3;
            break;
        case 'r':
            options.schedule.repetitions = parse_number(optarg, 1000000000);
            break;
        case 'c':
            options.csv = true;
            break;
        case 'l':
            options.list = true;
            break;
        case 's':
            options.start_only = true;
            break;
        case 'h':
            fputs(usage, stdout);
            for (const struct row *const *table = tables; *table; table++)
                for (const struct row *row = *table; row->name; row++)
                    printf("  %-20s%s\n", row->name, row->meaning);
            exit(EXIT_SUCCESS);
        case 'v':
            puts("oriel-bench (Oriel) " PACKAGE_VERSION);
            exit(EXIT_SUCCESS);
        default:
            refuse(option == ':' ? "a value must follow" : "unknown option", argv[optind - 1]);
        }
    }
}

static void add_case(const struct row *row, enum memory memory, size_t size, unsigned groups)
{
    struct entry *entry = &catalogue[catalogue_length++];
    *entry = (struct entry){.what = {row, memory, size}, .groups = groups};
    snprintf(entry->name, sizeof entry->name, "%s/%s/%zu", row->name, memory_names[memory], size);
}

static void add_sizes(const struct row *row, enum memory memory)
{
    const size_t listed = sizeof row->sizes / sizeof *row->sizes;
    size_t next = 0;
    for (size_t size = sizeof(union word); row->sweeps && size <= LARGEST_SIZE; size *= 2) {
        const bool in_own_group = next < listed && row->sizes[next] == size;
        add_case(row, memory, size, 1U << GROUP_SIZES | (unsigned)in_own_group << row->group);
        next += in_own_group;
    }
    for (; next < listed && row->sizes[next]; next++)
        add_case(row, memory, row->sizes[next], 1U << row->group);
}

static bool matches(const struct entry *entry, const char *pattern)
{
    for (unsigned group = 0; group < GROUPS; group++)
        if (strcasecmp(pattern, group_names[group]) == 0)
            return entry->groups >> group & 1;
    return fnmatch(pattern, entry->name, FNM_LEADING_DIR | FNM_CASEFOLD) == 0;
}

static void choose(const char *pattern)
{
    bool found = false;
    for (struct entry *entry = catalogue; entry < catalogue + catalogue_length; entry++)
        if (matches(entry, pattern))
            found = entry->chosen = true;
    if (!found)
        refuse("no case matches", pattern);
}

static void add_rows(const struct row *table)
{
    for (const struct row *row = table; row->name; row++)
        for (enum memory memory = 0; memory <= MEMORY_NONE; memory++)
            if ((row->memories & (options.memories ? options.memories : ~0U)) >> memory & 1)
                add_sizes(row, memory);
}

static void make_catalogue(char *const patterns[])
{
    for (const struct row *const *table = tables; *table; table++)
        add_rows(*table);
    for (int i = 0; !*patterns && i < catalogue_length; i++)
        catalogue[i].chosen = !(catalogue[i].groups & (1U << GROUP_FILES | 1U << GROUP_THREADS));
    for (; *patterns; patterns++)
        choose(*patterns);
    int kept = 0;
    for (int i = 0; i < catalogue_length; i++)
        if (catalogue[i].chosen)
            catalogue[kept++] = catalogue[i];
    catalogue_length = kept;
}

static void list_cases(void)
{
    for (const struct entry *entry = catalogue; entry < catalogue + catalogue_length; entry++) {
        fputs(entry->name, stdout);
        for (unsigned group = 0; group < GROUPS; group++)
            if (entry->groups >> group & 1)
                printf(" %s", group_names[group]);
        putchar('\n');
    }
}

static void print_result(const struct bench_case *what, struct result result, int ranks)
{
    const char *name = what->row->name, *memory = memory_names[what->memory];
    const char *unit = what->row->repeat ? "ns" : "KiB";
    if (options.csv) {
        printf("%s,%s,%zu,%d,%.1f,%.1f,%s,%s\n", name, memory, what->size, ranks, result.median, result.least,
               unit, result.wrong ? "wrong" : "ok");
    } else {
        printf("%-19s %-10s %8zu %12.1f %12.1f %-3s", name, memory, what->size, result.median, result.least,
               unit);
        if (what->row->sweeps && what->size >= 1024)
            printf(" %7.2f", (double)what->size / result.median);
        puts(result.wrong ? "  WRONG DATA" : "");
    }
    fflush(stdout);
}

/* Launchers forward only whole lines, so progress goes straight to the terminal, if there is one. A line
 * of the table covers it, but one of CSV is too short. */
static FILE *open_terminal(void)
{
    return options.csv && isatty(STDOUT_FILENO) ? NULL : fopen("/dev/tty", "w");
}

static bool run_cases(int rank, int ranks)
{
    FILE *terminal = rank == 0 ? open_terminal() : NULL;
    bool wrong = false;
    if (rank == 0 && options.csv)
        puts("row,memory,size,ranks,median,least,unit,data");
    else if (rank == 0)
        printf("%-19s %-10s %8s %12s %12s %11s\n", "row", "memory", "size", "median", "least", "GB/s");
    for (int i = 0; i < catalogue_length; i++) {
        if (terminal) {
            fprintf(terminal, "[%d/%d] %s\033[K\r", i + 1, catalogue_length, catalogue[i].name);
            fflush(terminal);
        }
        const struct result result = bench_measure(&catalogue[i].what, &options.schedule);
        if (terminal) {
            fputs("\033[K", terminal);
            fflush(terminal);
        }
        if (rank == 0)
            print_result(&catalogue[i].what, result, ranks);
        wrong |= result.wrong;
    }
    if (terminal)
        fclose(terminal);
    return !wrong;
}

static void start_mpi(int *argc, char ***argv)
{
    int wanted = MPI_THREAD_SINGLE, provided;
    for (int i = 0; i < catalogue_length; i++)
        if (catalogue[i].what.row->group == GROUP_THREADS)
            wanted = MPI_THREAD_MULTIPLE;
    MPI_Init_thread(argc, argv, wanted, &provided);
    if (provided < wanted)
        refuse("this library lacks MPI_THREAD_MULTIPLE for the group", "threads");
}

int main(int argc, char **argv)
{
    parse_options(argc, argv);
    make_catalogue(argv + optind);
    if (options.list) {
        list_cases();
        return EXIT_SUCCESS;
    }
    int rank, ranks;
    start_mpi(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (ranks < 2 && !options.start_only)
        refuse("it takes 2 or more ranks, as in", "mpiexec -n 2 oriel-bench");
    const bool right = options.start_only || run_cases(rank, ranks);
    MPI_Finalize();
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
