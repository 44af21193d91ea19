/* Takes our options from among mpiexec's. */
#include "tools/explore/options.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/runtime.h"

static const char usage[] =
    "Usage: oriel-explore [OPTION]... [MPIEXEC OPTION]... PROGRAM [ARGUMENT]...\n"
    "Runs an MPI program many times, and lists each distinct outcome: what the ranks printed on standard\n"
    "output, and how the job ended. It samples weak mode's seeds, unless --all or --replay is given.\n"
    "\n"
    "  --seeds N        how many seeds to try (default: 50)\n"
    "  --first-seed N   the first of them (default: 1)\n"
    "  --all            make every choice in every way, and say whether the search was complete\n"
    "  --replay KEY     repeat the run that --all named, for example with --trace=FILE\n"
    "  --budget N       seconds after which --all gives up (default: 120)\n"
    "  --polls N        rounds without effect that make a loop a polling loop (default: 8)\n"
    "  --pieces N       the most pieces that an operation is split into (default: 4)\n"
    "  --load-runs N    runs after which --all stops looking for loads that race with RMA (default: 200)\n"
    "  --timeout N      seconds after which a run counts as a hang (default: 10)\n"
    "  --help           print this text\n"
    "  --version        print the version\n"
    "\n"
    "These may stand anywhere before the program. All else goes to mpiexec, such as -n 2 or --separate.\n";

struct options options = {
    .seeds = 50, .first_seed = 1, .timeout = 10, .budget = 120, .polls = 8, .pieces = 4, .load_runs = 200};

static const struct number_option {
    const char *name;
    long *value, least, most;
    enum { FOR_BOTH, FOR_SEEDS, FOR_SEARCH } mode;
} numbers[] = {
    {"--seeds", &options.seeds, 1, LONG_MAX / 2, FOR_SEEDS},
    {"--first-seed", &options.first_seed, 0, LONG_MAX / 2, FOR_SEEDS},
    {"--timeout", &options.timeout, 1, LONG_MAX / 2, FOR_BOTH},
    {"--budget", &options.budget, 1, LONG_MAX / 2, FOR_SEARCH},
    {"--load-runs", &options.load_runs, 0, LONG_MAX / 2, FOR_SEARCH},
    {"--polls", &options.polls, 2, 1000, FOR_SEARCH},
    {"--pieces", &options.pieces, 1, 64, FOR_SEARCH},
};
static const char *given[FOR_SEARCH + 1]; /* an option of each mode */

static const char *beside_us(const char *program)
{
    static char path[PATH_MAX + NAME_MAX];
    if (!realpath("/proc/self/exe", path))
        err(EXIT_FAILURE, "cannot find its own directory");
    (void)snprintf(strrchr(path, '/') + 1, NAME_MAX, "%s", program);
    return path;
}

/* Gives mpiexec's status for the command so far. */
static int dry_run(bool quietly)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    if (quietly)
        posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    pid_t pid;
    int status = 0;
    const int failure = posix_spawn(&pid, options.mpiexec, &actions, NULL, options.command - 2, environ);
    if (failure)
        errx(EXIT_FAILURE, "cannot run %s: %s", options.mpiexec, strerror(failure));
    waitpid(pid, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

/* Only mpiexec knows which of its options take a value, so it is asked whether the program has been named. */
static bool names_program(void)
{
    return options.words && *options.command[options.words - 1] != '-' && dry_run(true) == 0;
}

/* The value of that option, attached or in the next word, or NULL if this is another option. */
static const char *value_of(const char *name, char ***word)
{
    const size_t length = strlen(name);
    if (strncmp(**word, name, length) != 0)
        return NULL;
    if ((**word)[length])
        return (**word)[length] == '=' ? **word + length + 1 : NULL;
    return (*word)[1] ? *++*word : "";
}

static bool take_number(char ***word)
{
    for (const struct number_option *option = numbers; option < numbers + sizeof numbers / sizeof *numbers;
         option++) {
        const char *text = value_of(option->name, word);
        if (!text)
            continue;
        *option->value = *text && !text[strspn(text, "0123456789")] ? strtol(text, NULL, 10) : -1;
        if (*option->value < option->least)
            errx(EXIT_USAGE, "%s takes a whole number from %ld, not '%s'", option->name, option->least, text);
        if (*option->value > option->most)
            errx(EXIT_USAGE, "%s takes at most %ld, not '%s'", option->name, option->most, text);
        given[option->mode] = option->name;
        return true;
    }
    return false;
}

static void take(char ***word)
{
    const char *key;
    if (take_number(word))
        return;
    if ((key = value_of("--replay", word))) {
        options.replay = key;
    } else if (!strcmp(**word, "--all")) {
        options.all = true;
    } else if (!strncmp(**word, "--weak=", strlen("--weak="))) {
        errx(EXIT_USAGE, "choose the seeds with --first-seed and --seeds, not with %s", **word);
    } else if (!strcmp(**word, "--help") || !strcmp(**word, "-h")) {
        exit(fputs(usage, stdout) < 0);
    } else if (!strcmp(**word, "--version")) {
        exit(puts("oriel-explore (Oriel) " PACKAGE_VERSION) < 0);
    } else {
        options.command[options.words++] = **word;
    }
}

static void check_modes(void)
{
    const bool steers = options.all || options.replay;
    if (steers && given[FOR_SEEDS])
        errx(EXIT_USAGE, "%s is for sampling, and not for --all or --replay", given[FOR_SEEDS]);
    if (!steers && given[FOR_SEARCH])
        errx(EXIT_USAGE, "%s needs --all or --replay", given[FOR_SEARCH]);
    for (int i = 0; steers && i < options.words; i++) {
        const char *word = options.command[i], *name = word + strspn(word, "-");
        if (name > word && !strcmp(name, "check"))
            errx(EXIT_USAGE, "the checker cannot run under --all or --replay: use mpiexec --check");
        if (name > word && !options.replay && !strncmp(name, "trace", strlen("trace")))
            errx(EXIT_USAGE, "a trace shows one run: give %s with --replay", word);
    }
}

void options_read(int argc, char **argv)
{
    static char **line;
    line = (char **)runtime_alloc((size_t)argc + 3, sizeof *line);
    line[0] = (char *)(options.mpiexec = beside_us("mpiexec"));
    line[1] = "--dry-run";
    options.command = line + 2;
    char **word = argv + 1;
    for (; *word && !names_program(); word++)
        take(&word);
    if (!options.words)
        errx(EXIT_USAGE, "name a program; see 'oriel-explore --help'");
    check_modes();
    while (*word)
        options.command[options.words++] = *word++;
    const int refusal = dry_run(false);
    if (refusal)
        exit(refusal);
}
