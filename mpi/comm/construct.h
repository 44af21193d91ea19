/* What the constructors of communicators offer to each other and to the floors above. */
#pragma once

#include "mpi/coll/coll.h"
#include "mpi/comm/properties.h"

/* Collective. An internal communicator with the same members and its own context; comm_release ends it. */
struct comm *comm_duplicate(struct comm *comm);

/* Collective. The same for the members that give this color, or NULL for MPI_UNDEFINED. */
struct comm *comm_split(struct comm *comm, int color, int key);

/* Gives the user a new communicator, with its parent's error handler and those hints; NULL gives
 * MPI_COMM_NULL. */
MPI_Comm comm_publish(struct comm *comm, const struct error_owner *parent, const struct info *hints);

static inline int comm_null_on_error(int code, MPI_Comm *newcomm)
{
    if (code && newcomm)
        *newcomm = MPI_COMM_NULL;
    return code;
}

/* API for a call that has the parameter newcomm, which is MPI_COMM_NULL after an error. */
#define API_CONSTRUCTOR(name, owner, parameters, body) \
    API_DEFINE(name, parameters, comm_null_on_error(body, newcomm), owner)
/* API_BODY for such a call. */
#define NEWCOMM_BODY(name, owner, parameters, arguments)                                       \
    static int body_of_##name parameters;                                                      \
    API_DEFINE(name, parameters, comm_null_on_error(body_of_##name arguments, newcomm), owner) \
    static int body_of_##name parameters

/* Takes the outcome of a constructor's own messages. They fail only if the members are in different calls,
 * and then no one can go on. */
void comm_agreed(int code);

/* MPI_ERR_GROUP unless every member of the group is in the communicator's local group. */
int comm_check_subgroup(const struct comm *comm, MPI_Group handle, struct group **group);
