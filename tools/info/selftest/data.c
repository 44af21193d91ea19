/* Gets, puts and messages must deliver their bytes, and change none beside them. */
#include "tools/info/selftest/parts.h"

#include <stdio.h>
#include <string.h>

enum { OF_WINDOW, OF_BUFFER };
enum { TAG_DATA = 10, LINE = 64 };

/* Each lies in a slot of its own, this far from the slot's aligned start in the buffer and in the window. */
static const struct transfer {
    int size, in_buffer, in_window;
} transfers[] = {{1, 0, 0},     {1, 3, 7},     {8, 0, 0},     {8, 1, 5},    {13, 2, 1},
                 {64, 0, 0},    {250, 7, 4},   {1024, 0, 0},  {4099, 1, 2}, {16384, 0, 0},
                 {20001, 5, 3}, {65536, 0, 0}, {262147, 3, 1}};

static const struct transfer *const transfers_end = transfers + LENGTH(transfers);

static size_t slot_size(const struct transfer *transfer)
{
    return ((size_t)transfer->size / LINE + 2) * LINE;
}

/* What arrived came from the pattern `sent`, and the rest of each slot must still hold `before`. */
static void verify(int origin, int target, bool into_window, const unsigned char *found,
                   const unsigned char *sent, const unsigned char *before)
{
    size_t slot = 0;
    for (const struct transfer *transfer = transfers; transfer < transfers_end;
         slot += slot_size(transfer++)) {
        const size_t to = slot + (size_t)(into_window ? transfer->in_window : transfer->in_buffer),
                     from = slot + (size_t)(into_window ? transfer->in_buffer : transfer->in_window),
                     end = to + (size_t)transfer->size;
        char what[3][96];
        for (size_t i = 0; i < LENGTH(what); i++)
            snprintf(what[i], sizeof what[i], "%s%d bytes from offset %zu to %zu",
                     (const char *[]){"", "the gap before ", "the gap after "}[i], transfer->size, from, to);
        expect_bytes(origin, target, what[0], sent + from, found + to, end - to);
        expect_bytes(origin, target, what[1], before + slot, found + slot, to - slot);
        expect_bytes(origin, target, what[2], before + end, found + end, slot + slot_size(transfer) - end);
    }
}

static void begin(const char *check, const struct memory *memory, const struct pair *pair)
{
    size_t area = 0;
    for (const struct transfer *transfer = transfers; transfer < transfers_end; transfer++)
        area += slot_size(transfer);
    watch_check(check, memory->name);
    memcpy(memory->buffer, pair_pattern(pair, layout.rank, OF_BUFFER), area);
    window_fill(&memory->bulk, 0, pair_pattern(pair, layout.rank, OF_WINDOW), area);
    pair_begin(pair);
}

static void verify_window(const struct memory *memory, const struct pair *pair)
{
    window_lock(&memory->bulk, layout.rank);
    verify(pair->source, layout.rank, true, memory->bulk.base, pair_pattern(pair, pair->source, OF_BUFFER),
           pair_pattern(pair, layout.rank, OF_WINDOW));
    window_unlock(&memory->bulk, layout.rank);
}

static void move(const struct memory *memory, const struct pair *pair, bool put)
{
    size_t slot = 0;
    window_lock(&memory->bulk, pair->target);
    for (const struct transfer *transfer = transfers; transfer < transfers_end;
         slot += slot_size(transfer++)) {
        unsigned char *local = memory->buffer + slot + transfer->in_buffer;
        const MPI_Aint remote = (MPI_Aint)slot + transfer->in_window;
        const int size = transfer->size;
        if (put)
            MPI_Put(local, size, MPI_BYTE, pair->target, remote, size, MPI_BYTE, memory->bulk.handle);
        else
            MPI_Get(local, size, MPI_BYTE, pair->target, remote, size, MPI_BYTE, memory->bulk.handle);
    }
    window_unlock(&memory->bulk, pair->target);
}

static void exchange(const struct memory *memory, const struct pair *pair)
{
    size_t slot = 0;
    for (const struct transfer *transfer = transfers; transfer < transfers_end;
         slot += slot_size(transfer++)) {
        MPI_Request requests[2];
        MPI_Irecv((char *)memory->bulk.base + slot + transfer->in_window, transfer->size, MPI_BYTE,
                  pair->source, TAG_DATA, MPI_COMM_WORLD, &requests[0]);
        MPI_Isend(memory->buffer + slot + transfer->in_buffer, transfer->size, MPI_BYTE, pair->target,
                  TAG_DATA, MPI_COMM_WORLD, &requests[1]);
        watch_pair(ACTING, layout.rank, pair->target);
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
        watch_pair(ACTING, pair->source, layout.rank);
        MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    }
}

void data_check(const struct memory *memory, const struct pair *pair)
{
    begin("get", memory, pair);
    move(memory, pair, false);
    verify(layout.rank, pair->target, false, memory->buffer, pair_pattern(pair, pair->target, OF_WINDOW),
           pair_pattern(pair, layout.rank, OF_BUFFER));
    pair_end(pair);

    begin("put", memory, pair);
    move(memory, pair, true);
    pair_end(pair);
    verify_window(memory, pair);

    begin("message", memory, pair);
    exchange(memory, pair);
    verify_window(memory, pair);
}
