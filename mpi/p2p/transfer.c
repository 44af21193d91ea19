/* Packs and unpacks the data of a transfer that is not one block. */
#include "mpi/p2p/transfer.h"

#include "mpi/datatype/cursor.h"

void transfer_pack_layout(const struct p2p_transfer *transfer, size_t offset, void *packed, size_t size)
{
    struct datatype_cursor cursor;
    cursor_start_at(&cursor, transfer->type, transfer->capacity / transfer->type->size, offset);
    cursor_pack(&cursor, transfer->buffer, packed, size);
}

void transfer_unpack_layout(const struct p2p_transfer *transfer, size_t offset, const void *packed,
                            size_t size)
{
    struct datatype_cursor cursor;
    cursor_start_at(&cursor, transfer->type, transfer->capacity / transfer->type->size, offset);
    cursor_unpack(&cursor, transfer->buffer, packed, size);
}
