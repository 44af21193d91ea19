/* The tool that tells mpiexec about this rank, and its hooks. */
#pragma once

#include "mpi/lab/check/check.h"

extern const struct lab_tool facts_tool;
void transfer_begun(struct p2p_transfer *transfer);
void collective_opened(const struct comm *comm);
void collective_given(int root, const struct op *op);
void data_given(int index, const struct datatype *type, size_t bytes);
const char *call_failed(void);
void facts_matched(const struct p2p_transfer *receive);
void facts_sent(const struct p2p_transfer *send);
