/* Packs and unpacks the data of a transfer that is not one block. */
#include "mpi/p2p/transfer.h"

#include "mpi/datatype/cursor.h"

static void seek(struct datatype_cursor *cursor, const struct p2p_transfer *transfer, size_t offset)
{
    cursor_start(cursor, transfer->type, transfer->capacity / transfer->type->size);
    if (offset)
        cursor_seek(cursor, offset);
}

void transfer_pack_layout(const struct p2p_transfer *transfer, size_t offset, void *packed, size_t size)
{
    struct datatype_cursor cursor;
    seek(&cursor, transfer, offset);
    cursor_pack(&cursor, transfer->buffer, packed, size);
}

void transfer_unpack_layout(const struct p2p_transfer *transfer, size_t offset, const void *packed,
                            size_t size)
{
    struct datatype_cursor cursor;
    seek(&cursor, transfer, offset);
    cursor_unpack(&cursor, transfer->buffer, packed, size);
}
