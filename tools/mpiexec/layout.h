/* The options that say where ranks run and how they are bound. */
#ifndef MPIEXEC_LAYOUT_H
#define MPIEXEC_LAYOUT_H

#include "tools/mpiexec/hosts.h"

/* False if the reader's option is not one of these. */
bool layout_take_option(void);
/* Settles what depends on several options, once all are read. */
void layout_finish(void);
void layout_add_hosts(struct host_list *list, const char *text);
void layout_add_file(struct host_list *list, const char *path, enum hosts_format format);
/* Refuses a lenient setting whose hosts have none, so that the next source gives the hosts. */
void layout_require_slots(const struct host_list *list);

#endif
