/* Partitioned messages. A partition travels as a put on a link, and a signal that flips its bit among the
 * receiver's control words: on in odd rounds, and off in even ones. Two messages prepare that:
 *
 *     the offer       from MPI_Psend_init: the sender's partitions. It is matched like any other message,
 *                     in a channel of its own
 *     a clearance     from each MPI_Start of the receive, once the offer is there: where the data goes
 *
 * Both name a request by its handle, so one that finds it freed is dropped. The progress lock guards all. */
#pragma once

#include "mpi/p2p/call.h"
#include "mpi/p2p/p2p.h"
#include "transport/link/link.h"

enum { SENDER, RECEIVER, WORD_BITS = 64 };

struct offer {
    MPI_Request sender;
    uint64_t partitions, bytes; /* in all */
};

struct clearance {
    MPI_Request sender;
    struct link_address address;
};

/* What both sides have. */
struct partitioned {
    struct request request;
    struct p2p_transfer data; /* what was asked for; it is never started */
    struct comm *comm;
    size_t partitions, partition_bytes;
    uint64_t round; /* how often it has been started */
    bool *marked;   /* in this round the partition is ready, or it is unpacked */
    struct link_set set;
};

/* Carries an offer. It outlives a request that is freed unmatched, so that later ones match in order. */
struct greeting {
    struct p2p_transfer transfer;
    struct offer offer;
    MPI_Request receiver;
};

#define PARTITIONED_PARAMETERS(buffer_t, count_t)                                                            \
    buffer_t buffer, int partitions, count_t count, MPI_Datatype datatype, int rank, int tag, MPI_Comm comm, \
        MPI_Info info, MPI_Request *request
#define PARTITIONED_ARGUMENTS buffer, partitions, count, datatype, rank, tag, comm, info, request

/* Fills in what was asked for, and holds nothing yet. */
int partitioned_check(struct partitioned *base, PARTITIONED_PARAMETERS(const void *, MPI_Count));
MPI_Request partitioned_publish(struct partitioned *base, const struct request_kind *kind, int side);
void partitioned_begin_round(struct partitioned *base);
void partitioned_destroy(struct partitioned *base);
/* `maker` names the call that makes that kind. */
int partitioned_check_request(MPI_Request handle, const struct request_kind *kind, const char *maker,
                              struct request **request);
int partitioned_check_index(const struct partitioned *base, int partition);
