/* What a batch system gives a job: its hosts, and the way to reach them. */
#include "tools/mpiexec/batch.h"

#include "tools/mpiexec/layout.h"
#include "tools/mpiexec/reader.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The first that is set gives the hosts. */
static const struct allocation {
    const char *system, *variable;
    enum { FILE_OF_HOSTS, FILE_OF_QUEUES, NAMES, NAMES_AND_SLOTS, SLURM } form;
} allocations[] = {
    {"pbs", "PBS_NODEFILE", FILE_OF_HOSTS},      {"slurm", "SLURM_JOB_NODELIST", SLURM},
    {"sge", "PE_HOSTFILE", FILE_OF_QUEUES},      {"lsf", "LSB_MCPU_HOSTS", NAMES_AND_SLOTS},
    {"lsf", "LSB_DJOB_HOSTFILE", FILE_OF_HOSTS}, {"lsf", "LSB_HOSTS", NAMES},
    {"ll", "LOADL_HOSTFILE", FILE_OF_HOSTS},     {"cobalt", "COBALT_NODEFILE", FILE_OF_HOSTS},
};

/* The variable's value unless it is empty. A complaint will name the variable as it would an option. */
static const char *variable(const char *name)
{
    const char *value = getenv(reader.option = name);
    return value && *value ? value : NULL;
}

static bool in_slurm(void)
{
    return variable("SLURM_JOB_ID") && variable("SLURM_JOB_NODELIST");
}

static bool is_present(const struct allocation *allocation)
{
    const char *system = reader.request->batch_system;
    return variable(allocation->variable) && (allocation->form != SLURM || in_slurm()) &&
           (!system || text_matches(system, allocation->system));
}

static void read_allocation(const void *context)
{
    const struct allocation *allocation = context;
    struct host_list *hosts = &reader.request->hosts;
    const char *value = variable(allocation->variable), *complaint = NULL;
    if (allocation->form == NAMES_AND_SLOTS)
        complaint = hosts_parse_pairs(hosts, value);
    else if (allocation->form == NAMES || allocation->form == SLURM)
        layout_add_hosts(hosts, value);
    else
        layout_add_file(hosts, value, allocation->form == FILE_OF_QUEUES ? HOSTS_QUEUES : HOSTS_PLAIN);
    if (allocation->form == SLURM &&
        ((value = variable("SLURM_TASKS_PER_NODE")) || (value = variable("SLURM_JOB_CPUS_PER_NODE"))))
        complaint = hosts_parse_counts(hosts, value);
    if (complaint)
        reader_refuse("%s: %s", reader.option, complaint);
    layout_require_slots(hosts);
}

static void split_command(struct strings *words, const char *text, int least)
{
    *words = (struct strings){0};
    if (!strings_split(words, text) || words->count < least)
        reader_refuse("%s needs a command with its quotes closed, not '%s'", reader.option, text);
}

/* ssh is what is left when all else is missing, so it need not be there. */
static bool is_installed(const char *command)
{
    if (strchr(command, '/'))
        return !access(command, X_OK);
    bool found = !strcmp(command, "ssh");
    char *rest = text_format("%s", getenv("PATH") ? getenv("PATH") : "/usr/bin:/bin");
    for (const char *directory; !found && (directory = strsep(&rest, ":"));)
        found = !access(text_format("%s/%s", *directory ? directory : ".", command), X_OK);
    return found;
}

/* The first that is installed, of commands with colons between them. */
static void choose_agent(struct strings *command, const char *list)
{
    for (char *rest = text_format("%s", list), *text; (text = strsep(&rest, ":"));) {
        split_command(command, text, 1);
        if (is_installed(command->items[0]))
            return;
    }
    reader_refuse("no such command is installed; name one with --ssh");
}

/* As under Open MPI, a site's default yields to the batch system. */
static void take_default_hosts(const char *path)
{
    for (const struct allocation *at = allocations; at < allocations + LENGTH(allocations); at++)
        if (reader.setting && is_present(at))
            return;
    if (reader_may(SUBJECT_HOSTS))
        layout_add_file(&reader.request->hosts, path, HOSTS_PLAIN);
}

static void take_launcher(const char *name)
{
    if (text_matches(name, "pbs pbsdsh pdsh ll manual persist"))
        reader_advise(name, "give --ssh a command that takes a host and a command line");
    else if (!text_matches(name, "ssh rsh fork slurm srun sge qrsh lsf blaunch"))
        reader_refuse("%s takes ssh, rsh, fork, slurm, sge or lsf, not '%s'; for another command, use --ssh",
                      reader.option, name);
    else if (reader_may(SUBJECT_LAUNCHER))
        reader.request->launcher = name;
}

bool batch_take_option(void)
{
    struct request *request = reader.request;
    if (!reader_is("ssh ssh-args launcher rmk default-hostfile"))
        return false;
    const char *value = reader_take();
    if (reader_is("launcher")) {
        take_launcher(value);
    } else if (reader_is("default-hostfile")) {
        take_default_hosts(value);
    } else if (reader_is("rmk")) {
        if (!text_matches(value, "user pbs slurm sge lsf ll cobalt"))
            reader_advise(value, "give user, pbs, slurm, sge, lsf, ll or cobalt, or a host file");
        else if (reader_may(SUBJECT_BATCH_SYSTEM))
            request->batch_system = value;
    } else if (reader_is("ssh-args")) {
        if (reader_may(SUBJECT_SSH_ARGUMENTS))
            split_command(&request->ssh_arguments, value, 0);
    } else if (reader_may(SUBJECT_SSH)) {
        if (reader.lenient)
            choose_agent(&request->launch.ssh, value);
        else
            split_command(&request->launch.ssh, value, 1);
        /* A setting leaves Slurm its step, as it does under the other MPIs. --ssh is a whole command. */
        if (!reader.setting && reader_may(SUBJECT_LAUNCHER) && !request->launcher)
            request->launcher = "ssh";
        if (!reader.setting && text_matches(reader.option, "-?(-)ssh?(=*)"))
            reader_may(SUBJECT_SSH_ARGUMENTS);
    }
    return true;
}

/* The batch system's own command is taken where it is installed, so that the system accounts for the ranks.
 */
static const char *choose_command(const char *launcher)
{
    const char *root = variable("SGE_ROOT"), *architecture = variable("ARC"), *bin = variable("LSF_BINDIR");
    char *qrsh = root && architecture ? text_format("%s/bin/%s/qrsh", root, architecture) : "",
         *blaunch = bin ? text_format("%s/blaunch", bin) : "";
    bool has_qrsh = !access(qrsh, X_OK), has_blaunch = !access(blaunch, X_OK);
    const char *command = launcher && text_matches(launcher, "rsh") ? "rsh" : "ssh";
    if (launcher ? text_matches(launcher, "sge qrsh") : has_qrsh && variable("PE_HOSTFILE"))
        command = has_qrsh ? qrsh : "qrsh";
    else if (launcher ? text_matches(launcher, "lsf blaunch") : has_blaunch && variable("LSB_JOBID"))
        command = has_blaunch ? blaunch : "blaunch";
    if (!is_installed(command) &&
        reader_overrule(SUBJECT_LAUNCHER,
                        text_format("%s is not in PATH; name a command with --ssh", command)))
        return "ssh";
    return command;
}

void batch_finish(void)
{
    struct request *request = reader.request;
    for (const struct allocation *at = allocations; at < allocations + LENGTH(allocations); at++)
        if (!request->hosts.count && is_present(at))
            reader_read_setting(at->variable, !text_matches(at->system, "pbs slurm"), read_allocation, at);

    struct strings *command = &request->launch.ssh;
    const char *launcher = request->launcher;
    if (in_slurm() && (!launcher || text_matches(launcher, "slurm srun"))) {
        strings_free(command);
    } else if (launcher && text_matches(launcher, "fork")) { /* the host's name becomes the shell's */
        split_command(command, "sh -c 'eval \"exec $*\"'", 1);
    } else {
        if (!command->count)
            strings_add(command, choose_command(launcher));
        if (text_matches(command->items[command->count - 1], "qrsh */qrsh")) /* or it would submit a job */
            strings_add(command, "-inherit");
        for (int i = 0; i < request->ssh_arguments.count; i++)
            strings_add(command, request->ssh_arguments.items[i]);
    }
}
