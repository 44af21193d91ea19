/* What the tests of files share. */
#ifndef ORIEL_TEST_FILES_H
#define ORIEL_TEST_FILES_H

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "test/mpi/expect.h"

static char path[512];

#define EXPECT_SUCCESS(call) EXPECT_ERROR(call, MPI_SUCCESS)

/* Gives the job a path of its own, at which there is no file. */
static inline void files_start(int thread_level)
{
    test_start(thread_level);
    if (rank == 0) {
        const char *directory = getenv("TEST_TMP");
        snprintf(path, sizeof path, "%s/oriel-test.XXXXXX", directory ? directory : "/tmp");
        EXPECT(close(mkstemp(path)) == 0 && unlink(path) == 0, "no temporary file");
    }
    MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD);
}

/* A new file that goes when it is closed. Its errors end the job. */
static inline MPI_File open_scratch(MPI_Info info)
{
    MPI_File file;
    const int mode = MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE;
    EXPECT_SUCCESS(MPI_File_open(MPI_COMM_WORLD, path, mode, info, &file));
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    return file;
}

/* Commits the filetype, and frees it. */
static inline void set_view(MPI_File file, MPI_Offset displacement, MPI_Datatype etype, MPI_Datatype filetype)
{
    MPI_Type_commit(&filetype);
    EXPECT_SUCCESS(MPI_File_set_view(file, displacement, etype, filetype, "native", MPI_INFO_NULL));
    MPI_Type_free(&filetype);
}

/* The ranks take turns with blocks of that many bytes, without end. */
static inline void interleave(MPI_File file, int bytes)
{
    MPI_Datatype block, tile;
    MPI_Type_contiguous(bytes, MPI_BYTE, &block);
    MPI_Type_create_resized(block, 0, (MPI_Aint)ranks * bytes, &tile);
    MPI_Type_free(&block);
    set_view(file, (MPI_Offset)rank * bytes, MPI_BYTE, tile);
}

static inline void set_hint(MPI_File file, const char *key, const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    EXPECT_SUCCESS(MPI_File_set_info(file, info));
    MPI_Info_free(&info);
}

static inline MPI_Count count_of(const MPI_Status *status, MPI_Datatype type)
{
    MPI_Count count;
    MPI_Get_elements_c(status, type, &count);
    return count;
}

/* What the file holds, as another program would see it. Gives how many bytes there were. */
static inline ssize_t read_raw(void *data, size_t size, off_t offset)
{
    const int descriptor = open(path, O_RDONLY);
    const ssize_t got = pread(descriptor, data, size, offset);
    close(descriptor);
    return got;
}

#endif
