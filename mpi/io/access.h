/* One read or write: a range of the view's positions, and the program's data for them. Whoever moves it sees
 * that data packed and in the file's representation, a part at a time. Unless the program's buffer is so
 * already, the parts pass through a stage of bounded size. */
#pragma once

#include "mpi/io/file.h"

struct access {
    struct file *file;
    struct conversion memory;
    size_t start, position, end; /* what lies before the position has moved */
    struct footprint footprint;  /* if it has any bytes */
    char *at;                    /* where the bytes from the position are, or go */
    size_t room;                 /* how many */
    char *stage;
    size_t stage_size;
    io_fault fault;
};

/* An access is checked, which gives it its length, and is then placed. Either may fail and leave it empty.
 * access_finish must follow in any case. */
int access_check(struct access *access, struct file *file, bool writes, const void *buffer, MPI_Count count,
                 MPI_Datatype datatype);
int access_place(struct access *access, __int128 position);
/* Gives the bytes for the status. */
MPI_Count access_finish(struct access *access);

/* Once nothing that is under way uses the stage: fills it for a write, or empties it for a read. */
void access_turn(struct access *access);

static inline void access_advance(struct access *access, size_t bytes)
{
    access->position += bytes;
    access->at += bytes;
    access->room -= bytes;
}

/* Are that many blocks in so many bytes of the file better moved through a buffer than each by a call? */
bool access_is_fine_grained(const struct access *access, MPI_Offset span, __int128 blocks);
/* Moves all of it by this rank's own system calls. Only in atomic mode does it wait. */
void access_move(struct access *access);
