/* The ORIEL_* environment variables, declared in one table. */
#pragma once

#include <stdbool.h>

/* X(NAME, default or NULL, meaning) stands for ORIEL_NAME. */
#define SETTINGS(X)                                                                                   \
    X(NODE_SIZE, "0", "treat each k ranks of a host as one node; 0 takes the whole host")             \
    X(IFACE, NULL, "the network interface between hosts (mpiexec -iface)")                            \
    X(IFACE_FROM, NULL, "set by mpiexec: the other MPI's setting that gave ORIEL_IFACE")              \
    X(CMA, "1", "long copies in a node: 0 by the ring, 2 by cross-memory attach, 1 by trial")         \
    X(SHARED_HEAP, "0", "1 has mpiexec serve large malloc blocks from shared memory (--shared-heap)") \
    X(FABRIC_DIRECT, "0", "1 drives a software provider like hardware, with no batching")             \
    X(FABRIC_CONNECTED, "0", "1 uses tcp's connected endpoints, as verbs does its own")               \
    X(CONNECT_TIMEOUT, "120", "the seconds that MPI_Comm_connect waits for an accept; 0 is for ever") \
    X(LIBFABRIC, "libfabric.so.1", "the libfabric to load")                                           \
    X(CC, NULL, "the compiler that mpicc runs")                                                       \
    X(CXX, NULL, "the compiler that mpicxx runs")                                                     \
    X(FC, NULL, "the compiler that mpifort runs")                                                     \
    X(CHECK, "0", "1 runs the race checker (mpiexec --check)")                                        \
    X(WEAK, NULL, "the seed of weak mode (mpiexec --weak)")                                           \
    X(EXPLORE, NULL, "set by oriel-explore --all: where it listens")                                  \
    X(SEPARATE, "0", "1 gives weak mode the separate memory model (mpiexec --separate)")              \
    X(TRACE, NULL, "a trace's file, under a launcher without --trace")

enum setting {
#define SETTING_ENUMERATOR(name, fallback, meaning) SETTING_##name,
    SETTINGS(SETTING_ENUMERATOR) SETTING_KINDS
};

enum { SETTING_TEXT_MOST = 1024 }; /* of a value that is written, with its null character */

/* The text stands in for the variable from now on, and the environment stays as it is. False if too long. */
bool setting_write(enum setting setting, const char *text);

/* The variable's value, or its default if it is unset or empty. */
const char *setting_text(enum setting setting);
/* A value that is not a whole number from 0 to most is fatal, with a message that names it. */
long setting_number(enum setting setting, long most);
