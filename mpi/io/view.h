/* A view: which bytes of a file a rank sees. A position counts those, and an offset all of the file's. */
#pragma once

#include "mpi/io/datarep.h"

/* No access reaches beyond this offset or position, so that sums of them cannot overflow. */
#define FILE_MOST_BYTES (INT64_C(1) << 62)

struct view {
    MPI_Offset displacement;
    const struct datarep *datarep;
    const struct datatype *etype, *filetype; /* as the program gave them */
    const struct datatype *tile;             /* the filetype as it lies in the file */
    size_t unit;                             /* the etype's size there */
    size_t blocks;                           /* in a tile */
    uint64_t bits;                           /* the OR of their offsets and lengths, and the tile's extent */
    bool overlaps;                           /* some of them do, which only a reader's may */
};

/* view_release must follow in any case. */
int view_make(struct view *view, MPI_Datatype etype, MPI_Datatype filetype, const char *datarep,
              bool writable);
void view_release(struct view *view);

/* Fails unless the view has that many bytes from that position. */
int view_check_range(const struct view *view, __int128 position, size_t bytes);

/* What a range of positions covers in the file. */
struct footprint {
    MPI_Offset low, high;
    size_t blocks;    /* an estimate */
    uint64_t granule; /* a power of two that divides the offset and the length of each */
    bool ascends;     /* without it, low and high mean nothing */
};
struct footprint view_footprint(const struct view *view, size_t start, size_t end);

/* Starts a walk whose runs count from the displacement. */
void view_walk(const struct view *view, size_t start, size_t end, struct datatype_cursor *cursor);
MPI_Offset view_offset(const struct view *view, size_t position);
/* In a range that ascends, the first position that lies at or after the offset, or else its end. */
size_t view_position(const struct view *view, MPI_Offset offset, size_t start, size_t end);
/* That of the first etype that starts at or after the end of a file of that size. */
size_t view_end(const struct view *view, MPI_Offset size);
