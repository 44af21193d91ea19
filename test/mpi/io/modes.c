/* Access modes, error classes and handlers, hints, and the end of a file. */
/* ranks: 2 */
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "test/mpi/io/files.h"

static MPI_File file, raised_on;
static MPI_Status status;
static int data[8] = {1, 2, 3, 4, 5, 6, 7, 8}, got[8];

static int open_as(int mode)
{
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_File_open(MPI_COMM_WORLD, path, mode, MPI_INFO_NULL, &file);
}

static void refused_opens(void)
{
    EXPECT_ERROR(open_as(MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    EXPECT(file == MPI_FILE_NULL, "a failed open gave a handle");
    EXPECT_ERROR(MPI_File_delete(path, MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    EXPECT_ERROR(open_as(MPI_MODE_RDONLY | MPI_MODE_CREATE), MPI_ERR_AMODE);
    EXPECT_ERROR(open_as(MPI_MODE_RDWR | MPI_MODE_WRONLY), MPI_ERR_AMODE);
    EXPECT_ERROR(open_as(MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL), MPI_ERR_AMODE);
    EXPECT_ERROR(open_as(rank ? 0 : MPI_MODE_RDWR | MPI_MODE_CREATE), MPI_ERR_AMODE);
    EXPECT_ERROR(open_as(MPI_MODE_CREATE | (rank ? MPI_MODE_RDWR : MPI_MODE_WRONLY)), MPI_ERR_NOT_SAME);
    EXPECT(access(path, F_OK) != 0, "a refused open made the file");
    EXPECT_ERROR(MPI_File_open(MPI_COMM_WORLD, "/", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_BAD_FILE);
    EXPECT_ERROR(MPI_File_open(MPI_COMM_NULL, path, MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_COMM);

    /* As if the hosts did not share the directory. */
    char other[sizeof path + 8];
    snprintf(other, sizeof other, "%s%s", path, rank ? ".other" : "");
    EXPECT_ERROR(MPI_File_open(MPI_COMM_WORLD, other, MPI_MODE_RDWR | MPI_MODE_CREATE, MPI_INFO_NULL, &file),
                 MPI_ERR_NO_SUCH_FILE);
    if (rank == 0)
        EXPECT_SUCCESS(MPI_File_delete(path, MPI_INFO_NULL));
}

/* APPEND only places the pointers. Unlike O_APPEND, it does not redirect writes. */
static void create_and_append(void)
{
    const int exclusive = MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_EXCL;
    MPI_Offset own, shared;
    int mode;
    EXPECT_SUCCESS(open_as(exclusive));
    MPI_File_get_amode(file, &mode);
    EXPECT_EQUAL(mode, exclusive);
    MPI_File_write_at_all(file, 16L * rank, &data[4L * rank], 4, MPI_INT, &status);
    EXPECT_ERROR(MPI_File_read_at(file, 0, got, 1, MPI_INT, &status), MPI_ERR_ACCESS);
    MPI_File_close(&file);
    EXPECT_ERROR(open_as(exclusive), MPI_ERR_FILE_EXISTS);

    EXPECT_SUCCESS(open_as(MPI_MODE_RDWR | MPI_MODE_APPEND));
    MPI_File_get_position(file, &own);
    MPI_File_get_position_shared(file, &shared);
    EXPECT(own == 32 && shared == 32, "the pointers are at %lld and %lld", (long long)own, (long long)shared);
    if (rank == 0)
        MPI_File_write(file, (int[]){9}, 1, MPI_INT, &status);
    else
        MPI_File_write_at(file, 28, (int[]){80}, 1, MPI_INT, &status);
    MPI_File_close(&file);
}

/* The name is relative and has a prefix, and the program leaves its directory. */
static void read_to_the_end_and_delete(void)
{
    char name[sizeof path + 8];
    snprintf(name, sizeof name, "ufs:%s", path + 1);
    EXPECT(chdir("/") == 0, "no /");
    EXPECT_SUCCESS(MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE,
                                 MPI_INFO_NULL, &file));
    EXPECT(chdir("/dev") == 0, "no /dev");
    EXPECT_ERROR(MPI_File_write_at(file, 0, data, 1, MPI_INT, &status), MPI_ERR_READ_ONLY);
    EXPECT_ERROR(MPI_File_set_size(file, 0), MPI_ERR_READ_ONLY);
    EXPECT_SUCCESS(MPI_File_read_at(file, 24, got, 8, MPI_INT, &status));
    EXPECT(count_of(&status, MPI_INT) == 3 && got[0] == 7 && got[1] == 80 && got[2] == 9,
           "a read across the end");
    EXPECT_SUCCESS(MPI_File_read_at(file, 400, got, 8, MPI_INT, &status));
    EXPECT_EQUAL(count_of(&status, MPI_INT), 0);
    MPI_File_read_at_all(file, 24L * rank, got, 6, MPI_INT, &status);
    EXPECT_EQUAL(count_of(&status, MPI_INT), rank ? 3 : 6);

    /* A reader's view may overlap itself. */
    MPI_Datatype twice;
    MPI_Type_indexed(2, (int[]){3, 1}, (int[]){0, 1}, MPI_INT, &twice);
    set_view(file, 0, MPI_INT, twice);
    MPI_File_read_all(file, got, 8, MPI_INT, &status);
    EXPECT(memcmp(got, (int[]){1, 2, 3, 2, 4, 5, 6, 5}, sizeof got) == 0, "an overlapping view");
    EXPECT_SUCCESS(MPI_File_close(&file));
    EXPECT(file == MPI_FILE_NULL && access(path, F_OK) != 0, "the file outlived DELETE_ON_CLOSE");
}

static int view_of(int first, int second, int length)
{
    MPI_Datatype type;
    MPI_Type_indexed(2, (int[]){length, 1}, (int[]){first, second}, MPI_INT, &type);
    MPI_Type_commit(&type);
    const int code = MPI_File_set_view(file, 0, MPI_INT, rank ? type : MPI_INT, "native", MPI_INFO_NULL);
    MPI_Type_free(&type);
    return code;
}

/* In a collective call, one rank's mistake fails all. */
static void bad_arguments(void)
{
    MPI_Request request;
    MPI_Offset size;
    EXPECT_SUCCESS(open_as(MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_DELETE_ON_CLOSE));
    EXPECT_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "no such", MPI_INFO_NULL),
                 MPI_ERR_UNSUPPORTED_DATAREP);
    EXPECT_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, rank ? "native" : "external32", MPI_INFO_NULL),
                 MPI_ERR_NOT_SAME);
    EXPECT_ERROR(MPI_File_set_view(file, -rank, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    EXPECT_ERROR(view_of(-1, 2, 1), MPI_ERR_IO);
    EXPECT_ERROR(view_of(3, 0, 1), MPI_ERR_IO);
    EXPECT_ERROR(view_of(0, 1, 3), MPI_ERR_IO);
    EXPECT_SUCCESS(view_of(0, 2, 1));
    EXPECT_ERROR(MPI_File_write_at_all(file, -rank, data, 1, MPI_INT, &status), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_File_write_ordered(file, data, -rank, MPI_INT, &status), MPI_ERR_COUNT);
    const int code = MPI_File_iwrite_all(file, data, 1, rank ? MPI_DATATYPE_NULL : MPI_INT, &request);
    EXPECT_ERROR(rank ? code : MPI_Wait(&request, &status), MPI_ERR_TYPE);
    EXPECT_ERROR(MPI_File_write_at(file, INT64_MAX, data, 1, MPI_INT, &status), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_File_write(file, data, 1, MPI_SHORT, &status), MPI_ERR_TYPE);
    EXPECT_ERROR(MPI_File_seek(file, -1, MPI_SEEK_SET), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_File_seek_shared(file, -1, MPI_SEEK_END), MPI_ERR_ARG);
    EXPECT_ERROR(MPI_File_seek_shared(file, rank, MPI_SEEK_SET), MPI_ERR_NOT_SAME);
    EXPECT_ERROR(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME);
    EXPECT_ERROR(MPI_File_set_atomicity(file, rank), MPI_ERR_NOT_SAME);
    EXPECT_ERROR(MPI_File_read_all_end(file, got, &status), MPI_ERR_IO);
    EXPECT_SUCCESS(MPI_File_read_all_begin(file, got, 1, MPI_INT));
    EXPECT_ERROR(MPI_File_write_all_begin(file, data, 1, MPI_INT), MPI_ERR_IO);
    EXPECT_SUCCESS(MPI_File_read_all_end(file, got, &status));
    MPI_File_get_size(file, &size);
    EXPECT_EQUAL(size, 0);
    MPI_File_preallocate(file, 100);
    MPI_File_preallocate(file, 10);
    MPI_File_get_size(file, &size);
    EXPECT_EQUAL(size, 100);
    MPI_File closed = file;
    MPI_File_close(&file);
    EXPECT_ERROR(MPI_File_sync(closed), MPI_ERR_FILE);
}

static void sequential(void)
{
    MPI_Datatype etype, filetype;
    MPI_Offset displacement;
    char datarep[MPI_MAX_DATAREP_STRING];
    EXPECT_SUCCESS(
        open_as(MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE));
    EXPECT_ERROR(MPI_File_write(file, data, 1, MPI_INT, &status), MPI_ERR_UNSUPPORTED_OPERATION);
    MPI_File_write_shared(file, data, 3, MPI_INT, &status);
    MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "internal", MPI_INFO_NULL);
    MPI_File_get_view(file, &displacement, &etype, &filetype, datarep);
    EXPECT(displacement == 24 && etype == MPI_INT && strcmp(datarep, "internal") == 0, "the view");
    MPI_File_close(&file);
}

static void expect_hint(const char *key, const char *expected)
{
    MPI_Info info;
    char value[MPI_MAX_INFO_VAL] = "";
    int size = sizeof value, found;
    MPI_File_get_info(file, &info);
    MPI_Info_get_string(info, key, &size, value, &found);
    EXPECT(strcmp(value, expected) == 0, "%s is '%s', not '%s'", key, value, expected);
    MPI_Info_free(&info);
}

static void hints(void)
{
    MPI_Info info;
    struct stat made;
    MPI_Info_create(&info);
    MPI_Info_set(info, "cb_buffer_size", rank ? " 4096\t" : "100");
    MPI_Info_set(info, "cb_nodes", "1000");
    MPI_Info_set(info, "no_such_hint", "1");
    MPI_Info_set(info, "file_perm", " 0600 ");
    file = open_scratch(info);
    MPI_Info_free(&info);
    EXPECT(stat(path, &made) == 0 && (made.st_mode & 0777) == 0600, "file_perm");
    set_hint(file, "cb_buffer_size", "much");
    set_hint(file, "collective_buffering", "FALSE");
    expect_hint("cb_buffer_size", "4096");
    expect_hint("cb_nodes", "2");
    expect_hint("collective_buffering", "false");
    expect_hint("filename", path);
    expect_hint("no_such_hint", "");
    MPI_File_close(&file);
}

static void note(MPI_File *handle, int *code, ...)
{
    raised_on = *handle;
}

/* A file takes the handler of MPI_FILE_NULL, which also has the errors of no file. */
static void handlers_and_a_full_disk(void)
{
    MPI_Errhandler handler;
    MPI_File_create_errhandler(note, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_Errhandler_free(&handler);
    EXPECT_ERROR(open_as(MPI_MODE_RDONLY), MPI_ERR_NO_SUCH_FILE);
    EXPECT(raised_on == MPI_FILE_NULL, "the default handler was not called");
    EXPECT_SUCCESS(MPI_File_open(MPI_COMM_WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    EXPECT_ERROR(MPI_File_write_at(file, 32L * rank, data, 8, MPI_INT, &status), MPI_ERR_NO_SPACE);
    EXPECT(raised_on == file, "the file's handler was not called");
    EXPECT_SUCCESS(MPI_File_close(&file));
}

/* Whoever creates a file may use it, whatever its permissions. Root gives up its right to pass them by. */
static void created_without_permission(void)
{
    static const struct {
        const char *hint;
        mode_t mask, result;
        int mode;
    } cases[] = {{"0444", 022, 0444, MPI_MODE_WRONLY},
                 {"0200", 022, 0200, MPI_MODE_RDWR},
                 {"0666", 0277, 0400, MPI_MODE_RDWR | MPI_MODE_EXCL}};
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    EXPECT(syscall(SYS_capset, &header, (struct __user_cap_data_struct[2]){{0}}) == 0, "capset failed");
    MPI_Info info;
    MPI_Info_create(&info);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct stat facts;
        umask(cases[i].mask);
        MPI_Info_set(info, "file_perm", cases[i].hint);
        EXPECT_SUCCESS(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | cases[i].mode, info, &file));
        EXPECT_SUCCESS(MPI_File_write_at(file, 4L * rank, data, 1, MPI_INT, &status));
        EXPECT_SUCCESS(MPI_File_close(&file));
        EXPECT(stat(path, &facts) == 0 && facts.st_size == 4L * ranks, "the writes are missing");
        EXPECT_EQUAL(facts.st_mode & 07777, cases[i].result);
        EXPECT_ERROR(open_as(MPI_MODE_CREATE | MPI_MODE_RDWR), MPI_ERR_ACCESS);
        if (rank == 0)
            EXPECT_SUCCESS(MPI_File_delete(path, MPI_INFO_NULL));
    }
    MPI_Info_free(&info);
}

int main(void)
{
    files_start(MPI_THREAD_SINGLE);
    refused_opens();
    create_and_append();
    read_to_the_end_and_delete();
    bad_arguments();
    sequential();
    hints();
    handlers_and_a_full_disk();
    created_without_permission();
    return test_finish();
}
