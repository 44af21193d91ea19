/* The gate in front of the PMIx server. */
#ifndef MPIEXEC_GATE_H
#define MPIEXEC_GATE_H

/* What a connection must say first to be let in. Set it before the server starts. */
extern const char *gate_secret;

#endif
