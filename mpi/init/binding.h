/* The way from libmpifort_abi into the main library, for what the standard ABI cannot do. Handles are
 * integers. */
#pragma once

#include "mpi/core/handle.h"
#include "mpi/datatype/section.h"

#pragma GCC visibility push(default)

/* The binding's code lies here, so the lab looks for a call's line one frame further out. */
void oriel_private_binding_at(const void *start, const void *end);

/* The first sends an error of one of the other two to that object's handler. */
int oriel_private_raise(enum handle_kind kind, int object, const char *call, int code);
int oriel_private_refuse(int code, const char *words);
int oriel_private_section_type(const struct section *section, int partitions, MPI_Count count,
                               MPI_Datatype datatype, MPI_Datatype *result);

/* Takes or gives up the progress lock, which makes one step of a call of C's and what the binding adds. */
void oriel_private_hold(bool holds);

/* See keyval_pass_by_reference and attribute_holds_integer. The caller of the second holds the lock. */
void oriel_private_mark_keyval(int keyval, size_t width);
bool oriel_private_holds_integer(enum handle_kind kind, int object, int keyval, bool from_now);

/* Has a collective's request call `follow`: before each MPI_Start, when the program learns of its completion
 * (perhaps more than once), and when it is gone. */
enum request_event { REQUEST_STARTS, REQUEST_ENDS, REQUEST_IS_GONE };
typedef void request_follower(void *argument, enum request_event event);
void oriel_private_follow(MPI_Request request, request_follower *follow, void *argument);

#pragma GCC visibility pop
