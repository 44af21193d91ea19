/* This host's PMIx server. */
#ifndef MPIEXEC_SERVER_H
#define MPIEXEC_SERVER_H

#include "tools/mpiexec/support.h"
#include "tools/mpiexec/wire.h"

/* These return NULL, or what went wrong. */
const char *server_start(void);
const char *server_admit(int rank, struct strings *environment);
bool server_finish_fence(const char *data, size_t size);
/* Does nothing unless that rank is here and has asked. */
void server_answer(const struct message *message);
/* Has the ranks tell their facts. */
void server_inquire(void);

#endif
