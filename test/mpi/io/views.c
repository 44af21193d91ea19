/* A 3-D array is written in uneven slabs, one of them empty, from memory with a halo, and read back in
 * another decomposition. Then structures go through external32 and a representation of the program's. */
/* ranks: 4 */
#include <stddef.h>
#include <stdint.h>

#include "test/mpi/io/files.h"

enum { X = 5, Y = 11, Z = 13, CELLS = X * Y * Z, HEADER = 12 };

static MPI_Status status;

static void write_slabs(MPI_File file)
{
    static int memory[X + 2][Y + 2][Z + 2];
    const int first = (int[]){0, 6, 0, 7}[rank], width = (int[]){6, 1, 1, 6}[rank], count = rank != 2;
    const int mine[] = {X, Y, width};
    for (int x = 0; x < X; x++)
        for (int y = 0; y < Y; y++)
            for (int z = 0; z < width; z++)
                memory[x + 1][y + 1][z + 1] = (x * Y + y) * Z + first + z + 1;
    MPI_Datatype slab, inner;
    MPI_Type_create_subarray(3, (int[]){X, Y, Z}, mine, (int[]){0, 0, first}, MPI_ORDER_C, MPI_INT, &slab);
    MPI_Type_create_subarray(3, (int[]){X + 2, Y + 2, Z + 2}, mine, (int[]){1, 1, 1}, MPI_ORDER_C, MPI_INT,
                             &inner);
    MPI_Type_commit(&inner);
    set_view(file, HEADER, MPI_INT, slab);
    MPI_File_write_all(file, memory, count, inner, &status);
    EXPECT_EQUAL(count_of(&status, inner), count * X * Y * width);
    MPI_Type_free(&inner);
}

/* A grid of 2 by 2 takes z in turns of 2, and y in halves. Then each rank negates its cells alone. */
static void negate_cyclically(MPI_File file)
{
    static int got[CELLS];
    MPI_Datatype cyclic;
    int size, seen = 0;
    MPI_Type_create_darray(ranks, rank, 3, (int[]){Z, Y, X},
                           (int[]){MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_NONE},
                           (int[]){2, MPI_DISTRIBUTE_DFLT_DARG, MPI_DISTRIBUTE_DFLT_DARG}, (int[]){2, 2, 1},
                           MPI_ORDER_FORTRAN, MPI_INT, &cyclic);
    MPI_Type_size(cyclic, &size);
    set_view(file, HEADER, MPI_INT, cyclic);
    MPI_File_read_all(file, got, size / 4, MPI_INT, &status);
    for (int cell = 0; cell < CELLS; cell++) {
        if (cell % Z / 2 % 2 == rank / 2 && cell / Z % Y / 6 == rank % 2) {
            EXPECT_EQUAL(got[seen], cell + 1);
            got[seen++] *= -1;
        }
    }
    EXPECT_EQUAL(count_of(&status, MPI_INT), seen);
    MPI_File_write_at(file, 0, got, 7, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_write_at(file, 7, got + 7, seen - 7, MPI_INT, MPI_STATUS_IGNORE);
}

static void arrays(MPI_File file)
{
    static int raw[3 + CELLS + 1];
    if (rank == 2)
        MPI_File_write_at(file, 0, (int[]){X, Y, Z}, HEADER, MPI_BYTE, MPI_STATUS_IGNORE);
    write_slabs(file);
    negate_cyclically(file);
    MPI_Barrier(MPI_COMM_WORLD);
    EXPECT_EQUAL(read_raw(raw, sizeof raw, 0), HEADER + 4 * CELLS);
    EXPECT(raw[0] == X && raw[1] == Y && raw[2] == Z, "the header was changed");
    for (int cell = 0; cell < CELLS; cell++)
        EXPECT_EQUAL(raw[3 + cell], -cell - 1);
}

/* Rank 0's two bytes are one aligned block in the file, but lie in two tiles. The others' blocks are even. */
static void block_across_tiles(MPI_File file)
{
    MPI_Datatype ends;
    char raw[16];
    MPI_File_set_size(file, 0);
    MPI_Type_vector(2, rank ? 2 : 1, rank ? 4 : 3, MPI_CHAR, &ends);
    set_view(file, rank ? 8 : 1, MPI_CHAR, ends);
    MPI_File_write_at_all(file, rank ? 0 : 1, rank ? "wxyz" : "ab", rank ? 4 : 2, MPI_CHAR, &status);
    EXPECT(read_raw(raw, sizeof raw, 0) == 14 && memcmp(raw, "\0\0\0\0ab\0\0wx\0\0yz", 14) == 0,
           "bytes were lost");
}

static MPI_Aint extent_in(MPI_File file, MPI_Datatype type)
{
    MPI_Aint extent;
    MPI_File_get_type_extent(file, type, &extent);
    MPI_Type_free(&type);
    return extent;
}

/* A long has 4 bytes there. Strides that count elements shrink with it, and those in bytes do not. */
static void external32(MPI_File file)
{
    struct record {
        char letter;
        long number;
        double real;
    } out = {(char)('a' + rank), -2, 1.0}, in = {0};
    const MPI_Datatype types[] = {MPI_CHAR, MPI_LONG, MPI_DOUBLE};
    const MPI_Aint places[] = {offsetof(struct record, letter), offsetof(struct record, number),
                               offsetof(struct record, real)};
    MPI_Datatype record, packed, type;
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, places, types, &record);
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){0, 1, 9}, types, &packed);
    MPI_Type_commit(&record);
    MPI_Type_commit(&packed);
    MPI_File_set_size(file, 0);
    MPI_File_set_view(file, 0, packed, packed, "external32", MPI_INFO_NULL);
    MPI_File_write_ordered(file, &out, 1, record, &status);
    MPI_File_read_at_all(file, rank, &in, 1, record, &status);
    EXPECT(count_of(&status, record) == 3 && in.letter == out.letter && in.number == -2 && in.real == 1.0,
           "a record");
    unsigned char raw[17];
    const unsigned char expected[17] = {'a' + rank, 0xff, 0xff, 0xff, 0xfe, [9] = 0x3f, 0xf0};
    EXPECT(read_raw(raw, 17, 17L * rank) == 17 && memcmp(raw, expected, 17) == 0, "its bytes");

    MPI_Type_vector(3, 1, 2, MPI_LONG, &type);
    EXPECT_EQUAL(extent_in(file, type), 20);
    MPI_Type_create_hvector_c(3, 1, 16, MPI_LONG, &type);
    EXPECT_EQUAL(extent_in(file, type), 36);
    MPI_Type_dup(MPI_LONG_INT, &type);
    EXPECT_EQUAL(extent_in(file, type), 8);
    EXPECT_EQUAL(extent_in(file, packed), 17);
    MPI_Type_free(&record);
}

static int native_extent(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    return MPI_Type_get_extent(type, &(MPI_Aint){0}, extent);
}

static int refuse(void *buffer, MPI_Datatype type, MPI_Count count, void *data, MPI_Offset position,
                  void *state)
{
    memset(data, 0, (size_t)count);
    return rank == *(int *)state ? MPI_ERR_OTHER : MPI_SUCCESS;
}

static void failed_conversion(MPI_File file)
{
    static int who = 1;
    char letter = 0;
    EXPECT_SUCCESS(MPI_Register_datarep_c("picky", MPI_CONVERSION_FN_NULL_C, refuse, native_extent, &who));
    EXPECT_ERROR(MPI_Register_datarep("picky", NULL, NULL, native_extent, NULL), MPI_ERR_DUP_DATAREP);
    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    MPI_File_set_view(file, 0, MPI_CHAR, MPI_CHAR, "picky", MPI_INFO_NULL);
    EXPECT_SUCCESS(MPI_File_read_at_all(file, 17L * rank, &letter, 1, MPI_CHAR, &status));
    EXPECT_EQUAL(letter, 'a' + rank);
    EXPECT_ERROR(MPI_File_write_at_all(file, rank, &letter, 1, MPI_CHAR, &status), MPI_ERR_CONVERSION);
}

int main(void)
{
    files_start(MPI_THREAD_SINGLE);
    MPI_File file = open_scratch(MPI_INFO_NULL);
    arrays(file);
    block_across_tiles(file);
    external32(file);
    failed_conversion(file);
    MPI_File_close(&file);
    return test_finish();
}
