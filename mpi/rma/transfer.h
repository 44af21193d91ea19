/* A checked operation, and its way to the target's link. */
#pragma once

#include "mpi/core/request.h"
#include "mpi/datatype/cursor.h"
#include "mpi/rma/window.h"

struct rma_buffer {
    void *address;
    size_t count;
    const struct datatype *type; /* NULL if the operation has no such side */
};

struct rma_op {
    struct window *win;
    struct rma_target *to;
    enum link_action action;
    struct rma_buffer origin, result, target;
    const void *compare;
    uint64_t address; /* of the target buffer, in the target's process */
    size_t bytes;     /* that move: 0 only in a put that notifies */
    bool notifies;
    int counter; /* the index at the target, if it notifies */
};

/* Starts it, and waits only while the link's queue is full, or to ask about a dynamic window's memory. It
 * fails only for a range that is not attached. request may be NULL. Takes the progress lock unless the memory
 * is mapped. */
int rma_issue(const struct rma_op *op, MPI_Request *request);
/* The same for an operation that is one piece of a predefined type, to a target that is not mapped and whose
 * epoch is open. False, with nothing done, if it takes rma_issue. */
bool rma_issue_block(struct rma_target *target, const struct link_piece *piece, MPI_Datatype datatype);
/* For weak mode: only its bytes from that position on, which lies between two elements. Needs the lock. */
int rma_issue_from(const struct rma_op *op, size_t position);

static inline void op_hold_types(const struct rma_op *op, void (*retain_or_release)(const struct datatype *))
{
    retain_or_release(op->origin.type);
    retain_or_release(op->result.type);
    retain_or_release(op->target.type);
}
