/* Derived datatypes at the origin, the target and the result, each freed while its operation is pending.
 * A completed request means that a scattered buffer is ready, or free to be overwritten. */
/* ranks: 3 */
#include "calls.h"

/* Each shape selects COUNT ints among the first SPAN. */
enum { ROWS = 96, COLUMNS = 64, COUNT = ROWS * COLUMNS, SPAN = 3 * COUNT, BYTES = SPAN * sizeof(int) };
enum shape { BASIC, FINE, COARSE, SUBARRAY, BACKWARDS, TRANSPOSED, STRUCT, SHAPES };

static int origin[SPAN], result[SPAN], image[SPAN], wanted[SPAN];

/* Where the shape's i-th int lies. */
static int place(enum shape shape, int i)
{
    const int row = i / COLUMNS, column = i % COLUMNS;
    const int places[SHAPES] = {[BASIC] = i,
                                [FINE] = 3 * i,
                                [COARSE] = i + i / (COUNT / 3) * 5,
                                [SUBARRAY] = (row + 2) * (COLUMNS + 7) + column + 3,
                                [BACKWARDS] = 2 * (COUNT - 1 - i),
                                [TRANSPOSED] = column * ROWS + row,
                                [STRUCT] = i / 3 * 6 + (i % 3 == 0 ? 4 : i % 3)};
    return places[shape];
}

static struct buffer describe(enum shape shape, int *address)
{
    struct buffer b = {address, 1, MPI_DATATYPE_NULL};
    MPI_Datatype part = MPI_DATATYPE_NULL;
    switch (shape) {
    case FINE:
        MPI_Type_vector(COUNT, 1, 3, MPI_INT, &b.type);
        break;
    case COARSE:
        MPI_Type_vector(3, COUNT / 3, COUNT / 3 + 5, MPI_INT, &b.type);
        break;
    case SUBARRAY:
        MPI_Type_create_subarray(2, (int[]){ROWS + 4, COLUMNS + 7}, (int[]){ROWS, COLUMNS}, (int[]){2, 3},
                                 MPI_ORDER_C, MPI_INT, &b.type);
        break;
    case BACKWARDS:
        MPI_Type_vector(COUNT, 1, -2, MPI_INT, &part);
        MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){sizeof(int) * 2 * (COUNT - 1)}, part, &b.type);
        break;
    case TRANSPOSED:
        MPI_Type_vector(COLUMNS, 1, ROWS, MPI_INT, &part);
        MPI_Type_create_resized(part, 0, sizeof(int), &b.type);
        b.count = ROWS;
        break;
    case STRUCT:
        MPI_Type_create_struct(2, (int[]){1, 2}, (MPI_Aint[]){4 * sizeof(int), sizeof(int)},
                               (MPI_Datatype[]){MPI_INT, MPI_INT}, &part);
        MPI_Type_create_resized(part, 0, 6 * sizeof(int), &b.type);
        b.count = COUNT / 3;
        break;
    default:
        return (struct buffer){address, COUNT, MPI_INT};
    }
    if (part != MPI_DATATYPE_NULL)
        MPI_Type_free(&part);
    MPI_Type_commit(&b.type);
    return b;
}

static void forget(MPI_Datatype type)
{
    if (type != MPI_INT)
        MPI_Type_free(&type);
}

static void number(int *array, int first)
{
    for (int i = 0; i < SPAN; i++)
        array[i] = first + i;
}

/* All ranks do the same to their neighbour, so each expects of its own part what it did to the other. */
static void try_shapes(struct window *w, enum call call, enum shape here, enum shape there, unsigned turn)
{
    const enum shape back = call == GET ? here : (here + there + 1) % SHAPES;
    const enum mode mode = turn % MODES;
    number(image, 1000000);
    number(origin, 2000000);
    number(result, 5000000);
    number(wanted, 5000000);
    window_fill(w, image);
    for (int i = 0; i < COUNT; i++) {
        int *cell = &image[place(there, i)];
        if (call_fetches(call))
            wanted[place(back, i)] = *cell;
        if (call != GET)
            *cell = origin[place(here, i)] + (call == PUT ? 0 : *cell);
    }

    const struct buffer target = describe(there, NULL);
    struct operation o = operation_on(w, call, w->next, 0, target.count, target.type, NULL, NULL);
    o.form = form_for(mode, turn / MODES);
    o.origin = describe(here, origin);
    o.result = describe(back, result);
    MPI_Request request;
    epoch_open(w, mode, w->next);
    issue(&o, w->win, &request);
    forget(o.origin.type);
    forget(o.result.type);
    forget(o.type);
    forget(describe((there + 1) % SHAPES, NULL).type); /* reuses the memory of a type that went too early */

    char what[80];
    snprintf(what, sizeof what, "%s, shapes %d, %d and %d", call_names[call], here, there, back);
    if (o.form >= REQUEST) {
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        expect_bytes(w, what, result, wanted, BYTES);
        number(origin, -SPAN);
    }
    epoch_close(w, w->next);
    expect_bytes(w, what, result, wanted, BYTES);
    window_expect(w, what, image);
}

static void every_pair_of_shapes(struct window *w)
{
    unsigned turn = w->memory;
    for (enum shape here = 0; here < SHAPES; here++)
        for (enum shape there = 0; there < SHAPES; there++, turn++)
            try_shapes(w, (here + there + w->memory) % FETCH_AND_OP, here, there, turn);
}

/* Each of the four calls with a request, in both forms. */
static void requests(struct window *w)
{
    for (enum call call = 0; call < FETCH_AND_OP; call++)
        try_shapes(w, call, FINE + call, FINE + (call + w->memory) % (SHAPES - 1),
                   (REQUEST + w->memory % 2) * MODES + LOCK_SHARED + call % 3);
}

/* A type that is only read may overlap itself. A target type may reach below its displacement. */
static void overlap_and_negative_bounds(struct window *w)
{
    MPI_Datatype thrice, below;
    MPI_Type_vector(3, 2, 0, MPI_INT, &thrice);
    MPI_Type_create_indexed_block(2, 1, (int[]){-1, -3}, MPI_INT, &below);
    MPI_Type_commit(&thrice);
    MPI_Type_commit(&below);
    const int pair[2] = {7, 8};
    int got[6] = {0};
    window_fill(w, (int[16]){[12] = 5, 6});
    epoch_open(w, FENCE, w->next);
    MPI_Put(pair, 1, thrice, w->next, window_at(w, w->next, 0), 6, MPI_INT, w->win);
    MPI_Accumulate(pair, 2, MPI_INT, w->next, window_at(w, w->next, 10 * sizeof(int)), 1, below, MPI_SUM,
                   w->win);
    MPI_Get(got, 6, MPI_INT, w->next, window_at(w, w->next, 12 * sizeof(int)), 1, thrice, w->win);
    epoch_close(w, w->next);
    expect_bytes(w, "get from an overlapping type", got, (int[]){5, 6, 5, 6, 5, 6}, sizeof got);
    window_expect(w, "overlap and negative bounds", (int[16]){7, 8, 7, 8, 7, 8, 0, 8, 0, 7, 0, 0, 5, 6});
    MPI_Type_free(&thrice);
    MPI_Type_free(&below);
}

/* Put and get take types that mix basic types, and absolute addresses at the origin. */
static void mixed_struct_from_bottom(struct window *w)
{
    char letter = 'q';
    double real = 2.5;
    short small = -3;
    const MPI_Datatype members[] = {MPI_CHAR, MPI_DOUBLE, MPI_SHORT};
    MPI_Aint addresses[3];
    MPI_Datatype scattered, record;
    MPI_Get_address(&letter, &addresses[0]);
    MPI_Get_address(&real, &addresses[1]);
    MPI_Get_address(&small, &addresses[2]);
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, addresses, members, &scattered);
    MPI_Type_create_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){1, 8, 18}, members, &record);
    MPI_Type_commit(&scattered);
    MPI_Type_commit(&record);

    char bytes[16 * sizeof(int)];
    memset(bytes, 0x55, sizeof bytes);
    window_fill(w, bytes);
    memcpy(bytes + 1, &letter, sizeof letter);
    memcpy(bytes + 8, &real, sizeof real);
    memcpy(bytes + 18, &small, sizeof small);
    epoch_open(w, LOCK_SHARED, w->next);
    MPI_Put(MPI_BOTTOM, 1, scattered, w->next, window_at(w, w->next, 0), 1, record, w->win);
    MPI_Win_flush(w->next, w->win);
    letter = 0;
    real = small = 0;
    MPI_Get(MPI_BOTTOM, 1, scattered, w->next, window_at(w, w->next, 0), 1, record, w->win);
    epoch_close(w, w->next);
    EXPECT_IN(w, letter == 'q' && real == 2.5 && small == -3, "got %d, %g and %d", letter, real, small);
    window_expect(w, "a struct", bytes);
    MPI_Type_free(&scattered);
    MPI_Type_free(&record);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    on_main_memories(BYTES, every_pair_of_shapes);
    on_every_memory(BYTES, requests);
    on_main_memories(16 * sizeof(int), overlap_and_negative_bounds);
    on_main_memories(16 * sizeof(int), mixed_struct_from_bottom);
    return test_finish();
}
