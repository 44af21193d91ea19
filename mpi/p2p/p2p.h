/* Two-sided messages, as the floors above use them. Everything here needs the progress lock. */
#pragma once

#include "mpi/core/comm.h"
#include "mpi/p2p/transfer.h"

/* After runtime_start and before transport_start. */
void p2p_start(void);
/* Before the first message to or from a guest. It may be repeated. */
void p2p_admit(int peer);
void p2p_open(bool session); /* or else the world */
/* That session, or the world model if it is NULL, will post no more receives. Waits for its buffered sends
 * and those whose request was freed, until each is received or its receiver has closed too. */
void p2p_close(MPI_Session session);
/* The same for one communicator, once all of its members have posted their last receives. */
void p2p_disconnect(const struct comm *comm);
/* After transport_finish. */
void p2p_finish(void);
/* For MPI_Comm_free, while the handle is live: flushes and detaches its buffer. */
void p2p_detach_buffer(MPI_Comm comm);

/* Nonblocking transfers in the caller's storage, which must stay in place, like the buffer and the datatype,
 * while pending. They have no handle, need no clean-up and never wait, so a poller may start them.
 * A NULL type means bytes. Messages match by world rank, context and all 32 bits of the tag, in order. */
void p2p_isend_to(struct p2p_transfer *transfer, const void *buffer, size_t count,
                  const struct datatype *type, int peer, uint64_t context, uint32_t tag);
void p2p_irecv_from(struct p2p_transfer *transfer, void *buffer, size_t count, const struct datatype *type,
                    int peer, uint64_t context, uint32_t tag);

/* A whole send of contiguous bytes, if they are few and find room. False if nothing was done. */
bool p2p_try_send(const void *buffer, size_t bytes, int peer, uint64_t context, uint32_t tag);

/* Waits, and returns the outcome by error_set: MPI_SUCCESS or MPI_ERR_TRUNCATE, as in
 * transfer->request.error. transfer->size is then the number of bytes moved. */
int p2p_wait(struct p2p_transfer *transfer);
