/* The command line, in Open MPI's and MPICH's spellings. Unlike getopt, this takes options with two values,
 * and no abbreviations, which would let another launcher's option pass for one of ours. */
#include "tools/mpiexec/options.h"

#include "tools/mpiexec/binding.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

static struct request *request;
static struct plan *plan;
static struct program *program; /* the one being read */
static char **words;            /* those not read yet */
static const char *option;      /* as it was typed */
static const char *attached;    /* the value of --option=value, until it is taken */
static const char *weak_seed;
static bool weak, no_input, wants_ssh;

static const char *take(void)
{
    const char *value = attached;
    attached = NULL;
    if (!value && !*words)
        die(EXIT_USAGE, "%s needs a value", option);
    return value ? value : *words++;
}

static long number_in(const char *text, long least, long most)
{
    long number = text_number(text, most);
    if (number < least)
        die(EXIT_USAGE, "%s takes a whole number from %ld to %ld, not '%s'", option, least, most, text);
    return number;
}

static int count_in(const char *text)
{
    return (int)number_in(text, 1, RANKS_MAX);
}

/* Whether the word is in a list that spaces separate. */
static bool among(const char *word, size_t length, const char *list,
                  int (*compare)(const char *, const char *, size_t))
{
    for (size_t size; (size = strcspn(list, " ")); list += size + (list[size] == ' '))
        if (size == length && !compare(word, list, length))
            return true;
    return false;
}

static bool means(const char *word, const char *list)
{
    return among(word, strlen(word), list, strncasecmp);
}

static char *absolute(const char *path)
{
    if (!*path)
        die(EXIT_USAGE, "%s needs a path", option);
    return *path == '/' ? text_format("%s", path) : text_format("%s/%s", plan->directory, path);
}

static void assign(struct strings *environment, const char *name, const char *value)
{
    if (!*name || *name == '-')
        die(EXIT_USAGE, "%s needs the name of a variable, not '%s'", option, name);
    strings_assign(environment, text_format("%s=%s", name, value));
}

/* NAME=VALUE; or NAME VALUE, as MPICH has it; or Open MPI's NAME, which passes on our own value. */
static void take_variable(struct strings *environment, bool two_words)
{
    char *value = text_format("%s", take()), *name = strsep(&value, "=");
    const char *given = value ? value : two_words ? take() : getenv(name);
    if (given || *name == '-')
        assign(environment, name, given);
}

static void add_host_list(struct host_list *list, const char *text)
{
    char *complaint = hosts_parse_list(list, text);
    if (complaint)
        die(EXIT_USAGE, "%s: %s", option, complaint);
}

static void add_host_file(const char *path)
{
    size_t size;
    int line, before = request->hosts.count;
    char *text = text_read_file(path, &size),
         *complaint = hosts_parse_file(&request->hosts, text, size, &line);
    if (complaint)
        die(EXIT_USAGE, "%s:%d: %s", path, line, complaint);
    if (request->hosts.count == before)
        die(EXIT_USAGE, "%s: no host is named", path);
    free(text);
}

/* Puts the file's lines, as programs with ':' between them, in front of the words that are left. */
static void add_program_file(const char *path)
{
    static int files;
    size_t size;
    struct strings all = {0};
    char *rest = text_read_file(path, &size);
    if (files++ || strlen(rest) < size)
        die(EXIT_USAGE, "%s: there can be one file of programs, in plain text", path);
    for (int line = 1; rest; line++) {
        struct strings some = {0};
        if (!strings_split(&some, text_next_line(&rest)))
            die(EXIT_USAGE, "%s:%d: a quote is not closed", path, line);
        if (some.count && all.count)
            strings_add(&all, ":");
        for (int i = 0; i < some.count; i++)
            strings_add(&all, some.items[i]);
    }
    if (!all.count || *words)
        die(EXIT_USAGE, "%s: this file must name the programs, and %s must come last", path, option);
    words = all.items;
}

static int level_named(const char *name)
{
    static const char *const names[LEVEL_COUNT] = {"",           "none",    "hwthread thread rr",
                                                   "core cores", "l1cache", "l2cache",
                                                   "l3cache",    "numa",    "socket package"};
    for (int level = LEVEL_NONE; level < LEVEL_COUNT; level++)
        if (means(name, names[level]))
            return level;
    die(EXIT_USAGE, "%s does not know '%s'; see --help", option, name);
}

static void take_modifiers(char *rest)
{
    for (char *word; (word = strsep(&rest, ":,"));)
        if (!strncasecmp(word, "pe=", 3))
            plan->width = count_in(word + 3);
        else if (text_number(word, RANKS_MAX) > 0)
            plan->width = count_in(word);
        else if (means(word, "nooversubscribe"))
            request->within_slots = true;
        else if (means(word, "hwtcpus"))
            plan->bind_to = plan->bind_to ? plan->bind_to : LEVEL_HWTHREAD;
        else if (means(word, "report"))
            plan->report_bindings = true;
        else if (!means(word, "oversubscribe overload-allowed overload if-supported corecpus span"))
            die(EXIT_USAGE, "%s does not know the modifier '%s'", option, word);
}

/* Every host is taken to have as many such objects as this one. */
static void set_ranks_per_object(int ranks, int level)
{
    plan->map_by = level;
    plan->domain_ranks = ranks;
    long per_host = (long)ranks * binding_count(level);
    request->per_host = per_host < RANKS_MAX ? (int)per_host : RANKS_MAX;
}

static void take_mapping(void)
{
    char *rest = text_format("%s", take()), *name = strsep(&rest, ":");
    int ranks = 0;
    if (means(name, "ppr")) {
        ranks = count_in(rest ? strsep(&rest, ":") : "");
        name = rest ? strsep(&rest, ":") : "";
    }
    if (ranks && means(name, "node"))
        request->per_host = ranks;
    else if (means(name, "node"))
        request->by_host = true;
    else if (ranks && level_named(name) != LEVEL_NONE)
        set_ranks_per_object(ranks, level_named(name));
    else if (*name && !means(name, "slot none"))
        plan->map_by = level_named(name);
    take_modifiers(rest);
}

static void take_binding(void)
{
    char *rest = text_format("%s", take());
    plan->bind_to = level_named(strsep(&rest, ":"));
    take_modifiers(rest);
}

static void set_ssh(const char *command)
{
    strings_free(&request->launch.ssh);
    if (!strings_split(&request->launch.ssh, command) || !request->launch.ssh.count)
        die(EXIT_USAGE, "%s needs a command with its quotes closed, not '%s'", option, command);
}

static void ignore(int values)
{
    const char *first = values > 0 ? take() : NULL, *second = values > 1 ? take() : NULL;
    fprintf(stderr, "mpiexec: %s%s%s%s%s is ignored: it is meant for another MPI\n", option, first ? " " : "",
            first ? first : "", second ? " " : "", second ? second : "");
}

static _Noreturn void finish_with(const char *text)
{
    _exit(fputs(text, stdout) < 0 || fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS);
}

static const char usage[] =
    "Usage: mpiexec [OPTION]... PROGRAM [ARGUMENT]... [: [OPTION]... PROGRAM [ARGUMENT]...]...\n"
    "Runs an MPI job. Every option takes one dash or two.\n"
    "\n"
    "For one program:\n"
    "  -n, -np N            start N ranks (default: one for each slot, or for each core)\n"
    "  -host, -H A,B:2      run on these hosts\n"
    "  -wdir DIR            run in DIR\n"
    "  -env NAME VALUE      set a variable\n"
    "\n"
    "For the job:\n"
    "  -hostfile, -f FILE   hosts, as lines of 'HOST', 'HOST:N' or 'HOST slots=N max_slots=M'\n"
    "  -N, -ppn N           put N ranks on each host\n"
    "  -x NAME[=VALUE], -genv NAME VALUE\n"
    "                       set a variable; the whole environment is passed on in any case\n"
    "  --map-by WHAT        slot, node, a LEVEL, or ppr:N:LEVEL; add :PE=N for N cores a rank\n"
    "  --bind-to LEVEL      none, hwthread, core, l1cache, l2cache, l3cache, numa or socket\n"
    "                       (default: an equal share of the cores, if there are enough)\n"
    "  --report-bindings    print each rank's processors\n"
    "  --tag-output, -l     start each line of output with its rank\n"
    "  --stdin RANK|none    who reads standard input (default: 0)\n"
    "  --timeout SECONDS    end the job after that long\n"
    "  --ssh 'COMMAND ARGS' how to reach other hosts (default: ssh, or srun in a Slurm allocation)\n"
    "  --host-timeout SECONDS\n"
    "                       give up on a host that is silent that long (default: 10; 0 never)\n"
    "  -iface NAME          the network interface between hosts\n"
    "  -configfile FILE     read the programs and their options from FILE, one a line\n"
    "  --dry-run            print where each rank would run, and start nothing\n"
    "\n"
    "To study a program's RMA:\n"
    "  --check              report races and misuse\n"
    "  --weak[=SEED]        delay and reorder operations as far as the standard allows\n"
    "  --separate           --weak, with the separate memory model\n"
    "  --trace=FILE         write a trace for Perfetto\n"
    "\n"
    "  -h, --help; -V, --version\n"
    "The manual page lists other spellings and the exit statuses.\n";

static bool is(const char *spellings)
{
    const char *name = option + (option[1] == '-' ? 2 : 1);
    return among(name, strcspn(name, "="), spellings, strncmp);
}

static bool take_program_option(void)
{
    struct demand *demand = &request->demands[plan->program_count - 1];
    if (is("n np c"))
        demand->ranks = count_in(take());
    else if (is("host H"))
        add_host_list(&demand->hosts, take());
    else if (is("wdir wd"))
        program->directory = absolute(take());
    else if (is("env"))
        take_variable(&program->environment, true);
    else if (is("x"))
        take_variable(plan->program_count > 1 ? &program->environment : &plan->exports, false);
    else if (is("path"))
        assign(&program->environment, "PATH",
               text_format("%s:%s", take(), getenv("PATH") ? getenv("PATH") : ""));
    else
        return false;
    return true;
}

static bool take_placement_option(void)
{
    if (is("hosts"))
        add_host_list(&request->hosts, take());
    else if (is("hostfile machinefile f default-hostfile"))
        add_host_file(take());
    else if (is("N ppn npernode perhost"))
        request->per_host = count_in(take());
    else if (is("pernode"))
        request->per_host = 1;
    else if (is("npersocket"))
        set_ranks_per_object(count_in(take()), LEVEL_PACKAGE);
    else if (is("map-by"))
        take_mapping();
    else if (is("bynode rr"))
        request->by_host = true;
    else if (is("nooversubscribe"))
        request->within_slots = true;
    else if (is("bind-to"))
        take_binding();
    else if (is("cpus-per-proc cpus-per-rank"))
        plan->width = count_in(take());
    else if (is("use-hwthread-cpus"))
        plan->bind_to = plan->bind_to ? plan->bind_to : LEVEL_HWTHREAD;
    else if (is("report-bindings display-map print-rank-map"))
        plan->report_bindings = true;
    else if (is("usize"))
        plan->universe_size = (int)number_in(take(), 1, INT_MAX);
    else
        return false;
    return true;
}

static bool take_lab_option(void)
{
    if (is("check")) {
        assign(&plan->exports, "ORIEL_CHECK", "1");
    } else if (is("weak")) {
        weak = true;
        weak_seed = attached ? text_format("%ld", number_in(take(), 0, LONG_MAX)) : weak_seed;
    } else if (is("separate")) {
        weak = true;
        assign(&plan->exports, "ORIEL_SEPARATE", "1");
    } else if (is("trace")) {
        request->launch.trace = absolute(take());
        assign(&plan->exports, TRACE_VARIABLE, text_format("%lld", (long long)time(NULL)));
    } else {
        return false;
    }
    return true;
}

static bool take_job_option(void)
{
    if (is("genv")) {
        take_variable(&plan->exports, true);
    } else if (is("iface")) {
        assign(&plan->exports, "ORIEL_IFACE", take());
    } else if (is("tag-output l prepend-rank")) {
        request->launch.tag_output = true;
    } else if (is("stdin")) {
        const char *rank = take();
        no_input = means(rank, "none");
        plan->input_rank = no_input ? 0 : (int)number_in(rank, 0, RANKS_MAX);
    } else if (is("timeout")) {
        request->launch.timeout = (int)number_in(take(), 0, INT_MAX);
    } else if (is("host-timeout")) {
        plan->patience = (int)number_in(take(), 0, RANKS_MAX);
    } else if (is("ssh launcher-exec bootstrap-exec")) {
        set_ssh(take());
    } else if (is("launcher bootstrap")) {
        const char *launcher = take();
        wants_ssh = means(launcher, "ssh");
        if (!means(launcher, "ssh slurm"))
            die(EXIT_USAGE, "%s takes ssh or slurm, not '%s'; for another command, use --ssh", option,
                launcher);
    } else if (is("configfile app")) {
        add_program_file(take());
    } else if (is("dry-run")) {
        request->dry_run = true;
    } else if (is("h help")) {
        finish_with(usage);
    } else if (is("V version")) {
        finish_with("mpiexec (Oriel) " PACKAGE_VERSION "\n");
    } else {
        return false;
    }
    return true;
}

static bool take_foreign_option(void)
{
    if (is("mca gmca omca pmixmca prtemca"))
        ignore(2);
    else if (is("prefix tune am rank-by membind rmk demux topolib"))
        ignore(1);
    else if (is("noprefix disable-auto-cleanup enable-x disable-x"))
        ignore(0);
    else if (is("genvlist envlist"))
        take(); /* this and those below ask for what always happens */
    else
        return is("oversubscribe allow-run-as-root genvall envall byslot q quiet");
    return true;
}

/* Finds the value in --option=value, or in -n4. */
static void split_option(void)
{
    size_t length = strcspn(option, "=0123456789");
    attached = strchr(option, '=') ? strchr(option, '=') + 1 : NULL;
    if (!attached && option[length] && among(option, length, "-n -np -N", strncmp)) {
        attached = option + length;
        option = text_format("%.*s", (int)length, option);
    }
}

static void take_program(void)
{
    plan->programs = grow(plan->programs, plan->program_count, sizeof *plan->programs);
    request->demands = grow(request->demands, plan->program_count, sizeof *request->demands);
    program = &plan->programs[plan->program_count++];
    program->directory = plan->directory;
    while (*words && **words == '-' && strcmp(option = *words++, "--") != 0) {
        split_option();
        if (!take_program_option() && !take_placement_option() && !take_lab_option() && !take_job_option() &&
            !take_foreign_option())
            die(EXIT_USAGE, "unknown option '%s'; see --help", option);
        if (attached)
            die(EXIT_USAGE, "'%s' gives a value to an option that takes none", option);
    }
    for (; *words && strcmp(*words, ":") != 0; words++)
        strings_add(&program->arguments, *words);
    if (!program->arguments.count)
        die(EXIT_USAGE, "no program is named%s; see --help", plan->program_count > 1 ? " after ':'" : "");
}

/* The variable's value unless it is empty. A complaint will name the variable as it would an option. */
static const char *variable(const char *name)
{
    const char *value = getenv(option = name);
    return value && *value ? value : NULL;
}

static void take_defaults(void)
{
    const char *value;
    if (!request->hosts.count &&
        ((value = variable("HYDRA_HOST_FILE")) || (value = variable("PBS_NODEFILE"))))
        add_host_file(value);
    bool in_slurm = variable("SLURM_JOB_ID") && variable("SLURM_JOB_NODELIST");
    if (!request->hosts.count && in_slurm) {
        add_host_list(&request->hosts, variable("SLURM_JOB_NODELIST"));
        if ((value = variable("SLURM_TASKS_PER_NODE")) || (value = variable("SLURM_JOB_CPUS_PER_NODE"))) {
            char *complaint = hosts_parse_counts(&request->hosts, value);
            if (complaint)
                die(EXIT_USAGE, "%s: %s", option, complaint);
        }
    }
    if (!request->launch.ssh.count && (wants_ssh || !in_slurm))
        set_ssh((value = variable("HYDRA_LAUNCHER_EXEC")) ? value : "ssh");
    if (request->launch.timeout == UNSTATED)
        request->launch.timeout =
            (value = variable("MPIEXEC_TIMEOUT")) ? (int)number_in(value, 0, INT_MAX) : 0;
}

void options_parse(struct request *result, char **arguments)
{
    request = result;
    plan = &request->plan;
    words = arguments;
    request->launch.timeout = UNSTATED;
    plan->patience = PATIENCE_DEFAULT;
    do
        take_program();
    while (*words++);
    take_defaults();
    if (no_input)
        plan->input_rank = UNSTATED;
    if (weak) {
        weak_seed = weak_seed ? weak_seed : text_format("%llu", random_bits() % 1000000 + 1);
        assign(&plan->exports, "ORIEL_WEAK", weak_seed);
        if (!request->dry_run)
            fprintf(stderr, "mpiexec: weak mode, seed %s\n", weak_seed);
    }
}
