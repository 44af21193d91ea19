/* The rows on files: their views, their loops, and the check of every word that they move. */
#include "tools/bench/bench.h"

#include <stdio.h>
#include <unistd.h>

/* A rank's part of the 3-D array has rows of ROW words, and ranks lie side by side along them. */
enum { WORD = sizeof(union word), BLOCK = 64 / WORD, ROW = 128, PLANE_ROWS = 64 };

static MPI_File open_file(const struct trial *t, int mode)
{
    MPI_File file;
    MPI_File_open(t->comm, t->path, MPI_MODE_RDWR | MPI_MODE_CREATE | mode, MPI_INFO_NULL, &file);
    return file;
}

void bench_file_set_up(struct trial *t, enum file_layout layout)
{
    int ranks;
    MPI_Comm_size(t->comm, &ranks);
    snprintf(t->path, sizeof t->path, "oriel-bench.%d.tmp", (int)getpid());
    MPI_Bcast(t->path, sizeof t->path, MPI_CHAR, 0, t->comm);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    t->file = open_file(t, MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE);
    t->block = layout == LAYOUT_SUBARRAY ? ROW : layout == LAYOUT_INTERLEAVED ? BLOCK : t->words;
    const int blocks = t->words / t->block, planes = blocks / PLANE_ROWS;
    if (layout == LAYOUT_SUBARRAY)
        MPI_Type_create_subarray(3, (int[]){planes, PLANE_ROWS, ranks * ROW},
                                 (int[]){planes, PLANE_ROWS, ROW}, (int[]){0, 0, 0}, MPI_ORDER_C, MPI_INT64_T,
                                 &t->filetype);
    else
        MPI_Type_vector(blocks, t->block, ranks * t->block, MPI_INT64_T, &t->filetype);
    MPI_Type_commit(&t->filetype);
}

void bench_file_tear_down(struct trial *t)
{
    MPI_File_close(&t->file);
    MPI_Type_free(&t->filetype);
}

/* Makes the writes so far visible, and gives each rank its blocks of that many words. */
static void change_view(struct trial *t, int block, MPI_Datatype filetype)
{
    MPI_File_sync(t->file);
    MPI_Barrier(t->comm);
    MPI_File_sync(t->file);
    MPI_File_set_view(t->file, (MPI_Offset)t->rank * block * WORD, MPI_INT64_T, filetype, "native",
                      MPI_INFO_NULL);
}

/* What a rank's word must be if the ranks take turns with blocks of that size. */
static int64_t value_of(const struct trial *t, int ranks, int block, int index)
{
    return t->first - ((int64_t)(index / block) * ranks + t->rank) * block - index % block;
}

void bench_file_prepare(struct trial *t, const struct row *row, int ranks)
{
    if (row->layout == LAYOUT_SHARED) {
        MPI_File_set_size(t->file, 0);
        change_view(t, 0, MPI_INT64_T);
        return;
    }
    const bool reads = row->effect == EFFECT_FETCHES;
    for (int i = 0; i < t->words; i++)
        t->local[i].integer = value_of(t, ranks, reads ? t->words : t->block, i);
    if (reads) {
        change_view(t, t->words, MPI_INT64_T);
        MPI_File_write_at(t->file, 0, t->local, t->words, MPI_INT64_T, MPI_STATUS_IGNORE);
    }
    for (int i = 0; reads && i < t->words; i++)
        t->local[i].integer = 0;
    change_view(t, t->block, row->layout == LAYOUT_CONTIGUOUS ? MPI_INT64_T : t->filetype);
}

/* Each rank finds all of its own records, in their order. */
static void verify_records(struct trial *t, int ranks, long times)
{
    long own = 0;
    change_view(t, 0, MPI_INT64_T);
    for (long i = 0; i < times * ranks; i++) {
        t->local[0].integer = -1;
        MPI_File_read_at(t->file, i * t->words, t->local, t->words, MPI_INT64_T, MPI_STATUS_IGNORE);
        if (t->local[0].integer == t->rank)
            t->wrong |= t->local[t->words - 1].integer != own++;
    }
    t->wrong |= own != times;
}

void bench_file_verify(struct trial *t, const struct row *row, int ranks, long times)
{
    const bool wrote = row->effect == EFFECT_COPIES;
    if (row->effect == EFFECT_COUNTS)
        verify_records(t, ranks, times);
    if (wrote) {
        change_view(t, t->words, MPI_INT64_T);
        t->local[t->words - 1].integer = 0;
        MPI_File_read_at(t->file, 0, t->local, t->words, MPI_INT64_T, MPI_STATUS_IGNORE);
    }
    for (int i = 0; row->layout != LAYOUT_SHARED && i < t->words; i++)
        t->wrong |= t->local[i].integer != value_of(t, ranks, wrote ? t->words : t->block, i);
}

void repeat_write_all(struct trial *t, long times)
{
    for (long i = 0; i < times; i++)
        MPI_File_write_at_all(t->file, 0, t->local, t->words, MPI_INT64_T, MPI_STATUS_IGNORE);
}

void repeat_read_all(struct trial *t, long times)
{
    for (long i = 0; i < times; i++)
        MPI_File_read_at_all(t->file, 0, t->local, t->words, MPI_INT64_T, MPI_STATUS_IGNORE);
}

void repeat_read(struct trial *t, long times)
{
    for (long i = 0; i < times; i++)
        MPI_File_read_at(t->file, 0, t->local, t->words, MPI_INT64_T, MPI_STATUS_IGNORE);
}

void repeat_append(struct trial *t, long times)
{
    t->local[0].integer = t->rank;
    for (long i = 0; i < times; i++) {
        t->local[t->words - 1].integer = i;
        MPI_File_write_shared(t->file, t->local, t->words, MPI_INT64_T, MPI_STATUS_IGNORE);
    }
}

void repeat_open(struct trial *t, long times)
{
    for (long i = 0; i < times; i++) {
        MPI_File file = open_file(t, 0);
        MPI_File_close(&file);
    }
}
