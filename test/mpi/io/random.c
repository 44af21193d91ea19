/* Writes and reads a file through random views by random calls, and compares it with a model after each.
 * Every rank draws the same numbers, and so knows what all do. Arguments: the seed, and the number of views.
 */
/* ranks: 1 3 4 */
#include <stdbool.h>
#include <stdint.h>

#include "test/mpi/io/files.h"

enum {
    MOST_RANKS = 8,
    MOST_CELLS = 240,
    MODEL_BYTES = 8 << 20,
    LONG_BYTES = 600 << 10,
    GAP = 0x5a,
    PAD = 0xa5
};
enum representation { NATIVE, EXTERNAL32, PADDED, REPRESENTATIONS };
enum pointer { EXPLICIT, INDIVIDUAL, SHARED, POINTERS };
enum form { BLOCKING, NONBLOCKING, SPLIT };

static uint64_t state, seed;
static long step;
static MPI_File file;
static MPI_Offset base; /* the model starts here */
static unsigned char model[MODEL_BYTES], raw[MODEL_BYTES], memory[2 * LONG_BYTES + 64];
static long model_size;

/* A cell is one etype. A rank sees its cells of each period. */
static struct {
    enum representation representation;
    MPI_Datatype etype;
    int size, file_size, period;
    bool same; /* at every rank, as the shared pointer needs */
    long displacement, shared;
    struct part {
        int count, cells[MOST_CELLS];
        long pointer;
    } parts[MOST_RANKS];
} view;

#define CHECK(condition) \
    EXPECT(condition, "seed %llu, step %ld: %s", (unsigned long long)seed, step, #condition)

static int draw(long below)
{
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int)((state >> 33) % (uint64_t)below);
}

/* ---- A representation in which each scalar is followed by a pad */

static int padded_extent(MPI_Datatype type, MPI_Aint *extent, void *unused)
{
    int size;
    MPI_Type_size(type, &size);
    *extent = size + 1;
    return MPI_SUCCESS;
}

static int memory_stride; /* in cells */

static unsigned char *cell_in(void *buffer, MPI_Offset index)
{
    return (unsigned char *)buffer + index * memory_stride * view.size;
}

static int padded_read(void *buffer, MPI_Datatype type, int count, void *data, MPI_Offset position,
                       void *unused)
{
    for (long i = 0; i < count; i++)
        memcpy(cell_in(buffer, position + i), (char *)data + i * view.file_size, (size_t)view.size);
    return MPI_SUCCESS;
}

static int padded_write(void *buffer, MPI_Datatype type, int count, void *data, MPI_Offset position,
                        void *unused)
{
    memset(data, PAD, (size_t)count * (size_t)view.file_size);
    for (long i = 0; i < count; i++)
        memcpy((char *)data + i * view.file_size, cell_in(buffer, position + i), (size_t)view.size);
    return MPI_SUCCESS;
}

/* Where a byte of a cell in memory lies in the cell in the file. */
static int place_of(int byte)
{
    return view.representation == EXTERNAL32 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
               ? view.size - 1 - byte
               : byte;
}

/* ---- Views. Each of these fills in a rank's cells, and gives a type that holds them. */

/* Any cells. Ranks overlap, and leave holes. */
static MPI_Datatype scattered(struct part *part)
{
    MPI_Datatype type;
    const int stretch = 1 + draw(12), tenths = draw(11);
    for (int cell = 0, taken = 0; cell < view.period; cell++) {
        taken = draw(stretch) ? taken : draw(10) < tenths;
        if (taken)
            part->cells[part->count++] = cell;
    }
    MPI_Type_create_indexed_block(part->count, 1, part->cells, view.etype, &type);
    return type;
}

/* Whole turns, which leave no hole. */
static MPI_Datatype in_turn(struct part *part, int who, int length)
{
    MPI_Datatype type;
    for (int cell = 0; cell < view.period; cell++)
        if (cell / length % ranks == who)
            part->cells[part->count++] = cell;
    MPI_Type_create_darray(ranks, who, 1, &view.period, (int[]){MPI_DISTRIBUTE_CYCLIC}, &length, &ranks,
                           MPI_ORDER_C, view.etype, &type);
    return type;
}

static MPI_Datatype box(struct part *part, const int sizes[3])
{
    MPI_Datatype type;
    int starts[3], lengths[3];
    for (int i = 0; i < 3; i++) {
        starts[i] = draw(2) * draw(sizes[i]);
        lengths[i] = sizes[i] - starts[i] - draw(2) * draw(sizes[i] - starts[i]);
    }
    for (int x = starts[0]; x < starts[0] + lengths[0]; x++)
        for (int y = starts[1]; y < starts[1] + lengths[1]; y++)
            for (int z = starts[2]; z < starts[2] + lengths[2]; z++)
                part->cells[part->count++] = (x * sizes[1] + y) * sizes[2] + z;
    MPI_Type_create_subarray(3, sizes, lengths, starts, MPI_ORDER_C, view.etype, &type);
    return type;
}

static void change_view(bool is_long)
{
    static const char *const names[] = {"native", "external32", "padded"};
    const MPI_Datatype etypes[] = {MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T};
    const int width = is_long ? 3 : draw(4), kind = is_long ? 1 : draw(3), length = 1 << draw(5);
    const int sizes[] = {1 + draw(4), 1 + draw(6), 1 + draw(10)};
    memset(&view, 0, sizeof view);
    view.representation = draw(2) ? NATIVE : (enum representation)draw(REPRESENTATIONS);
    view.etype = etypes[width];
    view.size = 1 << width;
    view.file_size = view.size + (view.representation == PADDED);
    view.period =
        kind == 1 ? length * ranks * (1 + draw(MOST_CELLS / length / ranks)) : sizes[0] * sizes[1] * sizes[2];
    view.displacement = (long)draw(100) << draw(8);
    view.same = !is_long && draw(3) == 0;

    MPI_Datatype filetype = MPI_DATATYPE_NULL;
    const uint64_t first = state;
    for (int who = 0; who < ranks; who++) {
        struct part *part = &view.parts[who];
        state = view.same ? first : state;
        MPI_Datatype type = kind == 0   ? scattered(part)
                            : kind == 1 ? in_turn(part, view.same ? 0 : who, length)
                                        : box(part, sizes);
        if (who == rank && kind == 0)
            MPI_Type_create_resized(type, 0, (MPI_Aint)view.period * view.file_size, &filetype);
        else if (who == rank)
            MPI_Type_contiguous(1 + rank % 2 * !view.same, type, &filetype);
        MPI_Type_free(&type);
    }

    char text[16];
    MPI_Info info;
    MPI_Info_create(&info);
    snprintf(text, sizeof text, "%d", is_long ? 100000 << draw(5) : 300 << draw(8));
    MPI_Info_set(info, "cb_buffer_size", text);
    MPI_Info_set(info, "ind_rd_buffer_size", is_long || draw(2) ? text : "37");
    snprintf(text, sizeof text, "%d", 1 + draw(ranks));
    MPI_Info_set(info, "cb_nodes", text);
    MPI_Info_set(info, "collective_buffering", is_long || draw(8) ? "true" : "false");
    MPI_Type_commit(&filetype);
    MPI_File_set_view(file, base + view.displacement, view.etype, filetype, names[view.representation], info);
    MPI_File_set_atomicity(file, !is_long && draw(6) == 0);
    MPI_Type_free(&filetype);
    MPI_Info_free(&info);
}

/* In the model. */
static long offset_of(const struct part *part, long index)
{
    return view.displacement +
           (index / part->count * view.period + part->cells[index % part->count]) * view.file_size;
}

/* ---- Calls */

struct call {
    bool writes, collective;
    enum pointer pointer;
    enum form form;
};

#define EITHER(prefix, suffix, ...)                                    \
    (call.writes ? MPI_File_##prefix##write##suffix(file, __VA_ARGS__) \
                 : MPI_File_##prefix##read##suffix(file, __VA_ARGS__))
#define BY_POINTER(prefix, explicit, individual, shared, ...)                 \
    (call.pointer == EXPLICIT     ? EITHER(prefix, explicit, at, __VA_ARGS__) \
     : call.pointer == INDIVIDUAL ? EITHER(prefix, individual, __VA_ARGS__)   \
                                  : EITHER(prefix, shared, __VA_ARGS__))

static void perform(struct call call, MPI_Offset at, int count, MPI_Datatype type, MPI_Status *status)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (call.form == BLOCKING && call.collective) {
        BY_POINTER(, _at_all, _all_c, _ordered, memory, count, type, status);
    } else if (call.form == BLOCKING) {
        BY_POINTER(, _at_c, , _shared, memory, count, type, status);
    } else if (call.form == SPLIT) {
        BY_POINTER(, _at_all_begin, _all_begin, _ordered_begin_c, memory, count, type);
        if (call.pointer == EXPLICIT)
            EITHER(, _at_all_end, memory, status);
        else if (call.pointer == INDIVIDUAL)
            EITHER(, _all_end, memory, status);
        else
            EITHER(, _ordered_end, memory, status);
    } else if (call.collective) {
        BY_POINTER(i, _at_all, _all, _shared, memory, count, type, &request);
    } else {
        BY_POINTER(i, _at, , _shared, memory, count, type, &request);
    }
    MPI_Type_free(&type);
    if (call.form == NONBLOCKING)
        MPI_Wait(&request, status);
}

/* It depends on the place alone, so ranks that overlap write the same. */
static unsigned char new_byte(long offset, int byte)
{
    return byte == view.size ? PAD : (unsigned char)((offset + byte) * 7 + offset / 251 + step);
}

static void write_model(const struct part *part, long start, int count)
{
    for (long i = start; i < start + count; i++) {
        const long offset = offset_of(part, i);
        for (int byte = 0; byte < view.file_size; byte++)
            model[offset + byte] = new_byte(offset, byte);
        model_size = offset + view.file_size > model_size ? offset + view.file_size : model_size;
    }
}

/* A cell that the end of the file cuts may have been read in part, but only in the native form. */
static void check_read(long start, int count, const MPI_Status *status)
{
    long bytes = 0;
    for (long i = 0; i < count; i++) {
        const long offset = offset_of(&view.parts[rank], start + i);
        for (int byte = 0; byte < view.size * memory_stride; byte++) {
            const bool arrives =
                byte < view.size &&
                offset + (view.representation == NATIVE ? byte + 1 : view.file_size) <= model_size;
            CHECK(cell_in(memory, i)[byte] == (arrives ? model[offset + place_of(byte)] : GAP));
            bytes += arrives;
        }
    }
    CHECK(count_of(status, MPI_BYTE) == bytes);
}

static void do_own_part(struct call call, long start, int count)
{
    MPI_Status status;
    MPI_Datatype type;
    const bool whole = step % 2; /* one element, or many */
    if (whole)
        MPI_Type_vector(count, 1, memory_stride, view.etype, &type);
    else
        MPI_Type_create_resized(view.etype, 0, (MPI_Aint)memory_stride * view.size, &type);
    MPI_Type_commit(&type);
    memset(memory, GAP, (size_t)(cell_in(memory, count) - memory));
    for (long i = 0; call.writes && i < count; i++)
        for (int byte = 0; byte < view.size; byte++)
            cell_in(memory, i)[byte] = new_byte(offset_of(&view.parts[rank], start + i), place_of(byte));
    perform(call, start, whole ? 1 : count, type, &status);
    if (call.writes)
        CHECK(count_of(&status, view.etype) == count);
    else
        check_read(start, count, &status);
}

static void check_state(void)
{
    const struct part *own = &view.parts[rank];
    MPI_Offset found;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_get_position(file, &found);
    CHECK(found == own->pointer);
    MPI_File_get_position_shared(file, &found);
    CHECK(found == view.shared);
    MPI_File_get_byte_offset(file, own->pointer, &found);
    CHECK(!own->count || found == base + offset_of(own, own->pointer));
    MPI_File_get_size(file, &found);
    CHECK(found == base + model_size);
    if (rank == step % ranks)
        CHECK(read_raw(raw, sizeof raw, base) == model_size && memcmp(raw, model, (size_t)model_size) == 0);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void access_at_random(bool is_long)
{
    struct call call = {draw(2), is_long || draw(3), (enum pointer)draw(view.same ? POINTERS : SHARED),
                        BLOCKING};
    call.form = (enum form)draw(call.collective ? 3 : 2);
    if (call.pointer == SHARED && call.collective && call.form == NONBLOCKING)
        call.form = SPLIT;
    const bool one_by_one = call.pointer == SHARED && !call.collective;
    memory_stride = 1 + draw(2);
    step++;
    for (int who = 0; who < ranks; who++) {
        struct part *part = &view.parts[who];
        const int most = is_long ? LONG_BYTES / view.size : 8 * part->count + 1;
        const int count = is_long ? most - draw(1000) : draw(most), anywhere = draw(3L * part->count + 1);
        long *pointer = call.pointer == SHARED ? &view.shared : &part->pointer;
        if (call.pointer == INDIVIDUAL && is_long) {
            if (who == rank)
                MPI_File_seek(file, anywhere - *pointer, MPI_SEEK_CUR);
            *pointer = anywhere;
        }
        const long start = call.pointer == EXPLICIT ? anywhere : *pointer;
        *pointer += call.pointer == EXPLICIT ? 0 : count;
        if (call.writes)
            write_model(part, start, count);
        if (who == rank)
            do_own_part(call, start, count);
        if (one_by_one)
            MPI_Barrier(MPI_COMM_WORLD);
    }
    check_state();
}

static void cut_at_random(void)
{
    struct part *own = &view.parts[rank];
    const long size = draw(model_size < 20000 ? model_size + 100 : 20000);
    MPI_File_set_size(file, base + size);
    if (size < model_size)
        memset(model + size, 0, (size_t)(model_size - size));
    model_size = size;

    MPI_Offset found, end = 0;
    while (own->count && offset_of(own, end) < model_size)
        end++;
    MPI_File_seek(file, 0, MPI_SEEK_END);
    MPI_File_get_position(file, &found);
    CHECK(found == end);
    MPI_File_seek(file, own->pointer, MPI_SEEK_SET);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    files_start(MPI_THREAD_SINGLE);
    state = seed = argc > 1 ? strtoull(argv[1], NULL, 10) : (uint64_t)ranks;
    const long views = argc > 2 ? strtol(argv[2], NULL, 10) : 40;
    EXPECT(ranks <= MOST_RANKS, "at most %d ranks", MOST_RANKS);
    MPI_Register_datarep("padded", padded_read, padded_write, padded_extent, NULL);
    base = seed % 2 ? (INT64_C(1) << 32) - 4096 : 0;
    file = open_scratch(MPI_INFO_NULL);
    MPI_File_set_size(file, base);
    for (long i = 1; i <= views; i++) {
        const bool is_long = i % 20 == 0;
        change_view(is_long);
        cut_at_random();
        for (int calls = 0; calls < 4; calls++)
            access_at_random(is_long);
    }
    MPI_File_close(&file);
    return test_finish();
}
