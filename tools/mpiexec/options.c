/* The command line: its programs, and the options for the job as a whole. */
#include "tools/mpiexec/options.h"

#include "tools/mpiexec/batch.h"
#include "tools/mpiexec/findings.h"
#include "tools/mpiexec/foreign.h"
#include "tools/mpiexec/layout.h"
#include "tools/mpiexec/output.h"
#include "tools/mpiexec/reader.h"
#include "tools/mpiexec/spellings.h"
#include "tools/mpiexec/variables.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static struct request *request;
static struct plan *plan;
static const char *weak_seed;
static char *job_directory;
static bool weak, no_input, dated;

/* Puts the file's lines, as programs with ':' between them, in front of the words that are left. */
static void add_program_file(const char *path)
{
    static int files;
    size_t size;
    struct strings all = {0};
    char *rest, *complaint = text_read_file(path, &rest, &size);
    if (complaint)
        die(EXIT_USAGE, "%s", complaint);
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
    if (!all.count || *reader.words)
        die(EXIT_USAGE, "%s: this file must name the programs, and %s must come last", path, reader.option);
    reader.words = all.items;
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
    "  -envnone             pass on only the variables that -envlist A,B names (-genv...: for the job)\n"
    "\n"
    "For the job:\n"
    "  -hostfile, -f FILE   hosts, as lines of 'HOST', 'HOST:N' or 'HOST slots=N max_slots=M'\n"
    "  -N, -ppn N           put N ranks on each host\n"
    "  -x NAME[=VALUE], -genv NAME VALUE\n"
    "                       set a variable; by default the whole environment is passed on\n"
    "  --map-by WHAT        slot, node, a LEVEL, or ppr:N:LEVEL; add :PE=N for N cores a rank\n"
    "  --bind-to LEVEL      none, hwthread, core, l1cache, l2cache, l3cache, numa or socket\n"
    "                       (default: an equal share of the cores, if there are enough)\n"
    "  --bind-to user:0+2,1 give a host's ranks these processors\n"
    "  --rank-by WHAT       number the ranks by slot, node, fill, span or a LEVEL\n"
    "  --rankfile FILE      place and bind each rank, by lines of 'rank N=HOST slot=CORES'\n"
    "  --cpu-set 0-3,8      use only these cores of each host\n"
    "  --report-bindings    print each rank's processors\n"
    "  --tag-output, -l     start each line of output with its rank\n"
    "  --output WHAT,...    tag, timestamp, merge, file=NAME or dir=NAME\n"
    "  -prepend-pattern TEXT, -outfile-pattern FILE, -errfile-pattern FILE\n"
    "                       a label, or a file; %r is the rank and %h its host\n"
    "  --stdin RANK|none    who reads standard input (default: 0)\n"
    "  --timeout SECONDS    end the job after that long\n"
    "  --ssh 'COMMAND ARGS' how to reach other hosts (default: ssh, or the batch system's way)\n"
    "  --host-timeout SECONDS\n"
    "                       give up on a host that is silent that long (default: 10; 0 never)\n"
    "  --shared-heap        serve malloc's blocks of 64 KiB and more from the node's shared memory\n"
    "  -iface NAME          the network interface between hosts\n"
    "  -configfile FILE     read the programs and their options from FILE, one a line\n"
    "  --dry-run            print where each rank would run, and start nothing\n"
    "\n"
    "To study a program's RMA:\n"
    "  --check              report races and misuse\n"
    "  --suppressions=FILE  --check, without the findings that FILE lists\n"
    "  --check-json=FILE    --check, and write each finding to FILE as a line of JSON\n"
    "  --weak[=SEED]        delay and reorder operations as far as the standard allows\n"
    "  --separate           --weak, with the separate memory model\n"
    "  --trace=FILE         write a trace for Perfetto\n"
    "\n"
    "  -h, --help; -V, --version\n"
    "--spellings lists the options and variables of other MPIs that are understood.\n"
    "The manual page has more options, and the exit statuses.\n";

static bool take_program_option(void)
{
    struct demand *demand = &request->demands[plan->program_count - 1];
    if (reader_is("n np"))
        demand->ranks = reader_count(reader_take());
    else if (reader_is("host H"))
        layout_add_hosts(&demand->hosts, reader_take());
    else if (reader_is("wdir"))
        plan->programs[plan->program_count - 1].directory = reader_path(reader_take());
    else
        return false;
    return true;
}

static bool take_lab_option(void)
{
    if (reader_is("check")) {
        variables_export("ORIEL_CHECK", "1");
    } else if (reader_is("suppressions")) {
        findings_read_suppressions(reader_path(reader_take()));
        variables_export("ORIEL_CHECK", "1");
    } else if (reader_is("check-json")) {
        request->launch.findings = reader_path(reader_take());
        variables_export("ORIEL_CHECK", "1");
    } else if (reader_is("weak")) {
        weak = true;
        weak_seed =
            reader.attached ? text_format("%ld", reader_number(reader_take(), 0, LONG_MAX)) : weak_seed;
    } else if (reader_is("separate")) {
        weak = true;
        variables_export("ORIEL_SEPARATE", "1");
    } else if (reader_is("trace")) {
        request->launch.trace = reader_path(reader_take());
        variables_export(TRACE_VARIABLE, text_format("%lld", (long long)time(NULL)));
    } else {
        return false;
    }
    return true;
}

static const char *take_pattern(void)
{
    const char *pattern = reader_take();
    for (const char *c = pattern; (c = strchr(c, '%')); c += 2)
        if (!c[1] || !strchr(OUTPUT_PATTERN_LETTERS, c[1]))
            reader_refuse("%s does not know '%.2s'; a percent sign is written %%%%", reader.option, c);
    return pattern;
}

/* Open MPI's names for the files of each rank. */
static void set_files(const char *path, bool directory)
{
    struct output *output = &request->launch.output;
    if (!*path)
        reader_refuse("%s needs a path", reader.option);
    if (!reader_may(SUBJECT_FILES))
        return;
    char *plain = allocate(2 * strlen(path) + 1, 1);
    for (char *to = plain; *path; path++)
        if ((*to++ = *path) == '%')
            *to++ = '%';
    output->files[STDOUT_FILENO] = text_format(directory ? "%s/1/rank.%%R/stdout" : "%s.1.%%R.out", plain);
    output->files[STDERR_FILENO] = text_format(directory ? "%s/1/rank.%%R/stderr" : "%s.1.%%R.err", plain);
    output->copied = true;
    output->setting = reader.lenient ? reader.setting : NULL;
}

static void take_output(void)
{
    struct output *output = &request->launch.output;
    bool copied = true;
    char *rest = text_format("%s", reader_take());
    while (rest) {
        /* A path runs up to the next word that means something, so it may hold a comma or a colon. */
        char *word = rest, *end = rest + strcspn(rest, ",:");
        while (
            *end && strchr(word, '=') && strchr(word, '=') < end &&
            !text_matches(end + 1, "@(tag?(-*)|rank|timestamp|merge?(-stderr*)|?(no)copy|raw|xml)?([,:]*)"))
            end += 1 + strcspn(end + 1, ",:");
        rest = *end ? end + 1 : NULL;
        *end = '\0';
        if (text_matches(word, "file=* dir=* directory=*"))
            set_files(strchr(word, '=') + 1, text_matches(word, "dir*"));
        else if (text_matches(word, "tag* rank"))
            output->label = output->label                  ? output->label
                            : text_matches(word, "tag-d*") ? "[%r on %h] "
                                                           : "[%r] ";
        else if (text_matches(word, "time*"))
            dated = true;
        else if (text_matches(word, "merge*"))
            plan->merged = true;
        else if (text_matches(word, "nocopy"))
            copied = false;
        else if (text_matches(word, "xml raw"))
            reader_advise(word, "output is plain text in whole lines; -prepend-pattern labels them");
        else if (!text_matches(word, "copy"))
            reader_refuse("%s does not know '%s'; see --help", reader.option, word);
    }
    output->copied &= copied;
}

static void take_display(void)
{
    for (char *rest = text_format("%s", reader_take()), *word; (word = strsep(&rest, ",:"));)
        if (text_matches(word, "bind* map* devel*"))
            plan->report_bindings = true;
        else if (text_matches(word, "alloc*"))
            request->show_hosts = true;
        else if (text_matches(word, "topo* cpus* pars*"))
            reader_advise(word, "run lstopo-no-graphics on the host, or give --report-bindings");
        else
            reader_refuse("%s takes allocation, map or bind, not '%s'", reader.option, word);
}

static bool take_output_option(void)
{
    struct output *output = &request->launch.output;
    if (reader_is("tag-output l")) {
        output->label = output->label ? output->label : "[%r] ";
    } else if (reader_is("prepend-pattern")) {
        output->label = take_pattern();
    } else if (reader_is("outfile-pattern errfile-pattern")) {
        output->files[reader_is("outfile-pattern") ? STDOUT_FILENO : STDERR_FILENO] = take_pattern();
        reader_may(SUBJECT_FILES);
    } else if (reader_is("output")) {
        take_output();
    } else if (reader_is("display")) {
        take_display();
    } else if (reader_is("print-all-exitcodes")) {
        output->exit_codes = true;
    } else if (reader_is("q quiet")) {
        request->quiet = true;
    } else {
        return false;
    }
    return true;
}

static bool take_job_option(void)
{
    if (reader_is("iface")) {
        const char *chosen = variables_lookup("ORIEL_IFACE");
        if (reader.setting && !(chosen && *chosen))
            variables_export("ORIEL_IFACE_FROM", reader.setting);
        variables_export("ORIEL_IFACE", reader_take());
    } else if (reader_is("shared-heap")) {
        variables_export(HEAP_VARIABLE, "1");
    } else if (reader_is("gwdir")) {
        job_directory = reader_path(reader_take());
    } else if (reader_is("stdin")) {
        const char *rank = reader_take();
        no_input = text_matches(rank, "none");
        plan->input_rank = no_input ? 0 : (int)reader_number(rank, 0, RANKS_MAX);
    } else if (reader_is("timeout")) {
        const char *seconds = reader_take();
        if (reader_may(SUBJECT_TIMEOUT))
            request->launch.timeout = (int)reader_number(seconds, 0, INT_MAX);
    } else if (reader_is("usize")) {
        const char *size = reader_take();
        if (reader_may(SUBJECT_UNIVERSE))
            plan->universe_size = (int)reader_number(size, 1, INT_MAX);
    } else if (reader_is("host-timeout")) {
        plan->patience = (int)reader_number(reader_take(), 0, RANKS_MAX);
    } else if (reader_is("configfile app")) {
        add_program_file(reader_take());
    } else if (reader_is("dry-run")) {
        request->dry_run = true;
    } else if (reader_is("spellings")) {
        spellings_print();
        finish_with("");
    } else if (reader_is("h help")) {
        finish_with(usage);
    } else if (reader_is("V version")) {
        finish_with("mpiexec (Oriel) " PACKAGE_VERSION "\n");
    } else {
        return false;
    }
    return true;
}

static void take_own_option(void)
{
    if (!take_program_option() && !variables_take_option() && !layout_take_option() && !batch_take_option() &&
        !take_output_option() && !take_lab_option() && !take_job_option())
        die(EXIT_USAGE, "unknown option '%s'; see --help", reader.name);
}

/* Finds the value in --option=value, or in -n4. */
static void split_option(const char *option)
{
    size_t length = strcspn(option, "=0123456789");
    reader.attached = strchr(option, '=') ? strchr(option, '=') + 1 : NULL;
    if (!reader.attached && option[length] && text_among(option, length, "-n -np -N")) {
        reader.attached = option + length;
        option = text_format("%.*s", (int)length, option);
    }
    reader.name = reader.option = option;
}

static void take_program(void)
{
    plan->programs = grow(plan->programs, plan->program_count, sizeof *plan->programs);
    request->demands = grow(request->demands, plan->program_count, sizeof *request->demands);
    struct program *program = &plan->programs[plan->program_count++];
    while (*reader.words && **reader.words == '-' && strcmp(*reader.words++, "--") != 0) {
        split_option(reader.words[-1]);
        if (!foreign_take_option(take_own_option))
            take_own_option();
        if (reader.attached)
            die(EXIT_USAGE, "'%s' gives a value to an option that takes none", reader.option);
    }
    for (; *reader.words && strcmp(*reader.words, ":") != 0; reader.words++)
        strings_add(&program->arguments, *reader.words);
    if (!program->directory)
        program->directory = job_directory;
    if (!program->arguments.count)
        die(EXIT_USAGE, "no program is named%s; see --help", plan->program_count > 1 ? " after ':'" : "");
}

void options_parse(struct request *result, char **arguments)
{
    reader.request = request = result;
    reader.words = arguments;
    plan = &request->plan;
    job_directory = plan->directory;
    plan->patience = PATIENCE_DEFAULT;
    do
        take_program();
    while (*reader.words++);
    if (weak) {
        weak_seed = weak_seed ? weak_seed : text_format("%llu", random_bits() % 1000000 + 1);
        variables_export("ORIEL_WEAK", weak_seed);
        if (!request->dry_run)
            fprintf(stderr, "mpiexec: weak mode, seed %s\n", weak_seed);
    }
    foreign_take_settings(take_own_option);
    batch_finish();
    layout_finish();
    variables_withhold();
    if (no_input)
        plan->input_rank = UNSTATED;
    struct output *output = &request->launch.output;
    if (dated)
        output->label = text_format("[%%d]%s", output->label ? output->label : " ");
    reader_print_advice();
}
