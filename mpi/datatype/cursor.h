/* Walks over a datatype's layout, and the copies made of them. Nothing here locks or allocates. */
#pragma once

#include "mpi/datatype/datatype.h"

/* A resumable walk in type-map order. A plain value: it needs no clean-up and may be copied. It remembers
 * only the innermost list of pieces, and finds the next from its position, so nesting has no limit. */
struct datatype_cursor {
    const struct datatype *type;
    size_t total, left;      /* bytes in the whole walk, and still to come */
    struct datatype_run run; /* what remains of the current piece */
    size_t used;             /* bytes taken from the run's first block */
    const struct datatype *list;
    size_t next;           /* index into list->pieces */
    MPI_Aint origin, step; /* where this copy of the list lies, and the distance to the next */
    size_t copies;         /* still to come after this one */
};

/* A position is any byte of the packed stream, up to the total. */
void cursor_start_at(struct datatype_cursor *cursor, const struct datatype *type, size_t count,
                     size_t position);
#define cursor_start(cursor, type, count) cursor_start_at(cursor, type, count, 0)
void cursor_seek(struct datatype_cursor *cursor, size_t position);
/* The next run of at most `most` > 0 bytes in all. It is as long as it can be, so a vector is one run and a
 * dense type one block. If even one block exceeds most, a part of that block. False at the end. */
bool cursor_next(struct datatype_cursor *cursor, size_t most, struct datatype_run *run);

/* Both return the bytes moved: `most`, unless the walk ends first. base may be MPI_BOTTOM. */
size_t cursor_pack(struct datatype_cursor *cursor, const void *base, void *packed, size_t most);
size_t cursor_unpack(struct datatype_cursor *cursor, void *base, const void *packed, size_t most);

/* The same against external32, for whole scalars that have so many bytes in memory. */
enum direction { PACK, UNPACK };
void cursor_convert(enum direction direction, struct datatype_cursor *cursor, void *buffer, void *packed,
                    size_t native_bytes);

/* One run against packed bytes. */
void run_gather(const struct datatype_run *run, const void *base, void *packed);
void run_scatter(const struct datatype_run *run, void *base, const void *packed);

/* Layout to layout; moves the smaller of the two sizes. */
void datatype_copy(void *to, size_t to_count, const struct datatype *to_type, const void *from,
                   size_t from_count, const struct datatype *from_type);
