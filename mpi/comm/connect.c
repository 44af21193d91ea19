/* Ports, and the calls that connect two groups by one. */

#include "mpi/comm/construct.h"
#include "mpi/comm/jobs.h"
#include "transport/port.h"
#include "transport/transport.h"

_Static_assert(PORT_NAME_MOST == MPI_MAX_PORT_NAME, "a port's name is the program's");

static int open_port(MPI_Info info, char *port_name)
{
    const struct info *hints = REQUIRE_HINTS(info);
    REQUIRE(port_name);
    if (!transport_has_started())
        return error_set(MPI_ERR_OTHER, "MPI has not been started");
    const char *address = info_get(hints, "ip_address");
    const int64_t number = info_get(hints, "ip_port") ? info_get_number(hints, "ip_port", -1) : 0;
    if (number < 0 || number > UINT16_MAX)
        return error_set(MPI_ERR_INFO_VALUE, "ip_port is '%s', which is no TCP port",
                         info_get(hints, "ip_port"));
    const char *failure = port_open(address, (int)number, port_name);
    if (failure)
        return error_set(MPI_ERR_PORT, "cannot listen on %s: %s", address ? address : "this host", failure);
    return MPI_SUCCESS;
}

static int outcome(const char *failure)
{
    return failure ? error_set(MPI_ERR_PORT, "%s", failure) : MPI_SUCCESS;
}

API_BODY(Close_port, ON_SELF, (const char *port_name), (port_name))
{
    REQUIRE(port_name);
    return outcome(port_close(port_name));
}

enum role { ACCEPT, CONNECT };

static int find_partner(enum role role, const char *port_name, MPI_Info info, int *socket)
{
    const struct info *hints = REQUIRE_HINTS(info);
    REQUIRE(port_name);
    if (role == ACCEPT)
        return outcome(port_accept(port_name, socket));
    const int64_t seconds =
        info_get_number(hints, "timeout", setting_number(SETTING_CONNECT_TIMEOUT, INT_MAX));
    return outcome(port_connect(port_name, seconds, socket));
}

static void drop_lifeline(struct comm *comm UNUSED, void *lifeline)
{
    lifeline_drop(lifeline);
}

/* No launcher spans the two jobs, so the roots keep their socket to learn of each other's death. */
static int connect_groups(enum role role, const char *port_name, MPI_Info info, int root, struct comm *comm,
                          MPI_Comm *newcomm)
{
    int socket = -1, their_root = 0;
    struct comm *inter = NULL;
    const int error = comm->rank == root ? find_partner(role, port_name, info, &socket) : MPI_SUCCESS;
    const int code = comm_bridge(comm, root, error, socket, &inter);
    if (inter && socket >= 0 && port_exchange(socket, &root, sizeof root, &their_root, sizeof their_root) &&
        peer_is_guest(comm_world_rank(inter, their_root)))
        inter->lifeline =
            (struct comm_slot){lifeline_hold(socket, comm_world_rank(inter, their_root)), drop_lifeline};
    else if (socket >= 0)
        close(socket);
    *newcomm = comm_publish(inter, &comm->owner, NULL);
    return code;
}

static int connect_by_port(enum role role, const char *port_name, MPI_Info info, int root, MPI_Comm handle,
                           MPI_Comm *newcomm)
{
    struct comm *comm = REQUIRE_OBJECT(struct comm, comm_check_rooted, handle, root);
    REQUIRE(newcomm);
    return connect_groups(role, port_name, info, root, comm, newcomm);
}

/* The program's socket only carries the names of two ports, of which the first in order is used. */
static int join(int fd, MPI_Comm *newcomm)
{
    char ours[MPI_MAX_PORT_NAME] = "", theirs[MPI_MAX_PORT_NAME];
    struct comm *self = REQUIRE_COMM(MPI_COMM_SELF);
    REQUIRE(newcomm);
    int code = open_port(MPI_INFO_NULL, ours);
    if (!port_exchange(fd, ours, sizeof ours, theirs, sizeof theirs) || !memchr(theirs, 0, sizeof theirs))
        code = error_set(MPI_ERR_ARG, "descriptor %d is not a socket to a process in MPI_Comm_join", fd);
    const bool accepts = !code && strcmp(ours, theirs) < 0;
    if (!code)
        code = connect_groups(accepts ? ACCEPT : CONNECT, accepts ? ours : theirs, MPI_INFO_NULL, 0, self,
                              newcomm);
    port_close(ours);
    return code;
}

API(Open_port, ON_SELF, (MPI_Info info, char *port_name), open_port(info, port_name))
API_CONSTRUCTOR(Comm_accept, ON_COMM(comm),
                (const char *port_name, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *newcomm),
                connect_by_port(ACCEPT, port_name, info, root, comm, newcomm))
API_CONSTRUCTOR(Comm_connect, ON_COMM(comm),
                (const char *port_name, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *newcomm),
                connect_by_port(CONNECT, port_name, info, root, comm, newcomm))
API_CONSTRUCTOR(Comm_join, ON_SELF, (int fd, MPI_Comm *newcomm), join(fd, newcomm))
