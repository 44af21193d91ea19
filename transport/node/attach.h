/* Cross-memory attach: the kernel copies between this process and another of its node, which takes no part.
 */
#ifndef ORIEL_NODE_ATTACH_H
#define ORIEL_NODE_ATTACH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

bool node_attach_is_allowed(int peer);
/* False where the kernel forbids it; later calls then fail at no cost. */
bool node_attach_read(int peer, void *local, uint64_t remote, size_t size);
bool node_attach_write(int peer, const void *local, uint64_t remote, size_t size);

#endif
