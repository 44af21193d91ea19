/* The pieces of memory that collectives move: a block, and a layout of one block for each rank. */
#pragma once

#include "mpi/datatype/datatype.h"

struct block {
    void *at; /* may be MPI_BOTTOM */
    size_t count;
    const struct datatype *type;
};

/* Either a list, or copies of the first block at equal distances. */
struct layout {
    const struct block *list;
    struct block first;
    MPI_Aint stride;
};

static inline size_t block_size(struct block block)
{
    return block.count * block.type->size;
}

/* The first byte of data, if the type is dense. */
static inline void *block_start(struct block block)
{
    return datatype_address(block.at, block.type->true_lb);
}

static inline struct block block_of_bytes(const void *at, size_t size)
{
    return (struct block){(void *)at, size, datatype_named(MPI_BYTE)};
}

/* At most `most` of the elements that follow the first `skip`. */
static inline struct block block_part(struct block block, size_t skip, size_t most)
{
    skip = smaller(skip, block.count);
    return (struct block){datatype_address(block.at, (MPI_Aint)skip * block.type->extent),
                          smaller(most, block.count - skip), block.type};
}

static inline struct block layout_block(const struct layout *layout, int index)
{
    if (layout->list)
        return layout->list[index];
    return (struct block){datatype_address(layout->first.at, index * layout->stride), layout->first.count,
                          layout->first.type};
}

/* Blocks like this one, end to end. */
static inline struct layout layout_regular(struct block first)
{
    return (struct layout){.first = first, .stride = (MPI_Aint)first.count * first.type->extent};
}

/* The same block for every rank. */
static inline struct layout layout_repeated(struct block block)
{
    return (struct layout){.first = block};
}
