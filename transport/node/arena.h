/* The node's one anonymous file. All memory that its ranks share is a range of it, named by its offset.
 * It has no name in any file system, so it ends with the last rank, however that ends. */
#ifndef ORIEL_NODE_ARENA_H
#define ORIEL_NODE_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

/* The node's first rank makes the file and hands it to the others. A runtime_exchange goes between the two
 * calls. arena_open returns the offset of a range that the node's ranks have in common. */
void arena_announce(void);
uint64_t arena_open(size_t common_size);

/* A file has the same name, never 0, in every process of the host. */
extern uint32_t arena_own;
/* Takes over the descriptor of another job's file, and returns its name. Each call needs its release. */
uint32_t arena_adopt(int descriptor);
void arena_release(uint32_t name);

/* A door is a socket by which processes of one user pass their files. The caller closes it. */
struct arena_address {
    socklen_t length;
    struct sockaddr_un name;
};
int arena_open_door(struct arena_address *address);
bool arena_send(int door, struct arena_address to);
int arena_receive(int door); /* waits for a descriptor */

/* A range that was never given out before, with no pages yet. Sizes are whole pages. False if the host has
 * too little memory. */
bool arena_reserve(size_t size, uint64_t *offset);
/* Gives a range pages near the caller. A very large one may be used sparsely, so most of it gets them only
 * when touched. */
bool arena_commit(uint64_t offset, size_t size);
void arena_discard(uint64_t offset, size_t size);
/* NULL on failure. The alignment is a power of two. */
void *arena_map(uint32_t name, uint64_t offset, size_t size, size_t alignment);

size_t arena_whole_pages(size_t size);

#endif
