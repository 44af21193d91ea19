/* Ports: the TCP connections by which the leaders of two jobs first meet. Every wait here drives progress. */
#pragma once

#include "transport/machine.h"

enum { PORT_NAME_MOST = 1024 };

/* These return NULL, or why they failed. */
/* NULL means any address, and 0 any TCP port. */
const char *port_open(const char *address, int number, char name[PORT_NAME_MOST]);
const char *port_close(const char *name);
const char *port_accept(const char *name, int *connection);
/* 0 seconds set no limit. */
const char *port_connect(const char *name, int64_t seconds, int *connection);

/* Sends and receives at once, on any stream socket. False if it has closed or failed. */
bool port_exchange(int connection, const void *out, size_t out_size, void *in, size_t in_size);

/* Takes over a connection, and ends the job if the peer at its other end dies before either side lets go. */
struct lifeline *lifeline_hold(int connection, int peer);
/* Never waits for the peer, and needs no poll. */
void lifeline_drop(struct lifeline *lifeline);

/* Closes all ports and lets go of all lifelines. */
void ports_finish(void);
