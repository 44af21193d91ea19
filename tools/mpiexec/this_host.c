/* The state of a daemon, and how its parts report a failure. */
#include "tools/mpiexec/this_host.h"

#include <stdlib.h>
#include <string.h>

struct this_host this_host;

void this_host_fail(int rank, int status, char *cause)
{
    link_send(
        &this_host.link,
        (struct message){
            .type = MESSAGE_FAILED, .rank = rank, .value = status, .data = cause, .size = strlen(cause)});
    free(cause);
}
