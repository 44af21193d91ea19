/* The node's one anonymous file. All memory that its ranks share is a range of it, named by its offset.
 * It has no name in any file system, so it ends with the last rank, however that ends. */
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "transport/machine.h"

/* The node's first rank makes the file and hands it to the others. A runtime_exchange goes between the two
 * calls. arena_open returns the offset of a range that the node's ranks have in common. */
void arena_announce(void);
uint64_t arena_open(size_t common_size);

/* A file has the same name, never 0, in every process of the host. */
extern uint32_t arena_own;
/* Takes over the descriptor of another job's file, and returns its name. Each call needs its release. */
uint32_t arena_adopt(int descriptor);
void arena_release(uint32_t name);
/* All ranks whose own file that is have ended. */
bool arena_is_deserted(uint32_t name);

/* A door is a socket by which processes of one user pass their files. The caller closes it. */
struct arena_address {
    socklen_t length;
    struct sockaddr_un name;
};
int arena_open_door(struct arena_address *address);
bool arena_send(int door, struct arena_address to);
int arena_receive(int door); /* waits for a descriptor */

/* Why this thread's latest request for shared memory failed. */
extern THREAD_LOCAL const char *arena_refusal;

/* Lets this rank touch so many more bytes, if they fit beside all that the node's ranks were promised.
 * Without that, the kernel would kill instead of refusing. The share is one rank's part of the tightest
 * limit. */
bool arena_promise(size_t size, size_t *share);
void arena_renounce(size_t size);

/* The offset of a range with no pages, or 0. Sizes are whole pages. */
uint64_t arena_reserve(size_t size);
void arena_return(uint64_t offset, size_t size);
void arena_discard(uint64_t offset, size_t size);
/* Copies the pages that a range has, or with no source zeroes them. It gives the range no others. */
void arena_copy(uint64_t offset, size_t size, char *destination, const char *source);
bool arena_map(uint32_t name, uint64_t offset, size_t size, void *address);
