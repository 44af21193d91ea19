/* mpiexec: reads the command line, plans the job and runs it. */
#include "tools/mpiexec/daemon.h"
#include "tools/mpiexec/job.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 4 || (strcmp(argv[1], "-n") && strcmp(argv[1], "-np")) || text_number(argv[2], RANKS_MAX) < 1)
        die(EXIT_USAGE, "usage: mpiexec -n N PROGRAM [ARGUMENT...]");
    struct program program = {.directory = get_current_dir_name()};
    struct plan plan = {.name = text_format(LAUNCHER_JOB_PREFIX "%08x%08x", arc4random(), arc4random()),
                        .directory = program.directory,
                        .programs = &program,
                        .program_count = 1,
                        .terminal = isatty(STDOUT_FILENO)};
    plan.size = plan.universe_size = (int)text_number(argv[2], RANKS_MAX);
    plan.ranks = allocate((size_t)plan.size, sizeof *plan.ranks);
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    strings_add(&plan.hosts, host);
    for (int i = 3; i < argc; i++)
        strings_add(&program.arguments, argv[i]);
    for (char **item = environ; *item; item++)
        strings_add(&plan.environment, *item);
    job_run(&plan, &(struct launch){0});
}
