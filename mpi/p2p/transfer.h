/* The record of one send or receive. */
#ifndef ORIEL_P2P_TRANSFER_H
#define ORIEL_P2P_TRANSFER_H

#include "mpi/core/request.h"

struct datatype;

struct p2p_transfer {
    struct request request;
    size_t size;
};

#endif
