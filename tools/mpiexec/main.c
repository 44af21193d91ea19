/* mpiexec: reads the command line, plans the job and runs it. Or it is the daemon of another mpiexec. */
#include "tools/mpiexec/daemon.h"
#include "tools/mpiexec/job.h"
#include "tools/mpiexec/options.h"
#include "tools/mpiexec/process.h"
#include "tools/mpiexec/relay.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int print_placement(const struct plan *plan)
{
    for (int rank = 0; rank < plan->size; rank++)
        printf("%d %s %s\n", rank, plan->hosts.items[plan->ranks[rank].host],
               plan->programs[plan->ranks[rank].program].arguments.items[0]);
    return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc == 2 && (!strcmp(argv[1], DAEMON_OPTION) || !strcmp(argv[1], LOCAL_DAEMON_OPTION))) {
        process_prepare();
        daemon_run(STDIN_FILENO, STDOUT_FILENO, !strcmp(argv[1], DAEMON_OPTION));
    }
    if (argc > 2 && !strcmp(argv[1], RELAY_OPTION)) {
        process_prepare();
        relay_run(argv + 2);
    }
    static struct request request;
    struct plan *plan = &request.plan;
    /* The job's name is also the secret that its PMIx servers ask for. */
    plan->name = text_format(LAUNCHER_JOB_PREFIX "%016llx%016llx", random_bits(), random_bits());
    plan->directory = get_current_dir_name();
    if (!plan->directory)
        die(EXIT_FAILURE, "cannot find the current directory: %s", strerror(errno));
    plan->terminal = isatty(STDOUT_FILENO);
    for (char **item = environ; *item; item++)
        strings_add(&plan->environment, *item);

    options_parse(&request, argv + (argc > 0));
    placement_make(&request);
    if (request.dry_run)
        _exit(print_placement(plan));
    job_run(plan, &request.launch);
}
