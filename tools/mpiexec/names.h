/* The names of services, for MPI_Publish_name. */
#ifndef MPIEXEC_NAMES_H
#define MPIEXEC_NAMES_H

#include <event2/event.h>
#include <stdbool.h>

/* These return false if the service is taken, or if it was not published with that port. */
bool names_publish(struct event_base *base, const void *owner, const char *service, const char *port);
bool names_unpublish(const char *service, const char *port);
void names_forget(const void *owner);
/* Calls `found` once, now or later, with the port or NULL. */
void names_look_up(struct event_base *base, const char *service,
                   void (*found)(void *context, const char *port), void *context);

#endif
