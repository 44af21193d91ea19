/* Put and get in all four forms, on every memory and in every mode, with sizes on both sides of each
 * point where the runtime changes its method, at odd addresses. The gaps between them must not change. */
/* ranks: 3 */
#include "calls.h"

static const int thresholds[] = {1,       4,       8,       16,       32,       56,       64,       256,
                                 1 << 10, 4 << 10, 8 << 10, 16 << 10, 32 << 10, 64 << 10, 256 << 10};
enum { PIECES = 3 * LENGTH(thresholds), GAP = 3, SHIFTS = 4096 };

static size_t offsets[PIECES + 1];
static char *noise, *buffer, *image;

static int piece_bytes(int piece)
{
    return thresholds[piece / 3] + piece % 3 - 1;
}

/* A window's worth of bytes, different for each rank and purpose. */
static char *pattern(int who, unsigned purpose)
{
    return noise + scramble((uint64_t)who << 32 | purpose) % SHIFTS;
}

/* Sets the image to the background with the pieces laid over it. */
static void compose(const char *background, const char *pieces)
{
    memcpy(image, background, offsets[PIECES]);
    for (int i = 0; i < PIECES; i++)
        memcpy(image + offsets[i], pieces + offsets[i], (size_t)piece_bytes(i));
}

static void move_pieces(struct window *w, enum mode mode, enum call call, int target, char *local)
{
    MPI_Request requests[PIECES];
    epoch_open(w, mode, target);
    for (int i = 0; i < PIECES; i++) {
        char *at = local + offsets[i];
        struct operation o = operation_on(w, call, target, offsets[i], piece_bytes(i), MPI_BYTE, at, at);
        o.form = form_for(mode, (unsigned)i + mode + w->memory);
        issue(&o, w->win, &requests[i]);
    }
    MPI_Waitall(PIECES, requests, MPI_STATUSES_IGNORE);
    epoch_close(w, target);
}

static void put_then_get(struct window *w, enum mode mode, int target, int source)
{
    const unsigned salt = 3 * mode;
    window_fill(w, pattern(w->rank, salt));
    move_pieces(w, mode, PUT, target, pattern(w->rank, salt + 1));
    compose(pattern(w->rank, salt), pattern(source, salt + 1));
    window_expect(w, "put", image);

    memcpy(buffer, pattern(w->rank, salt + 2), w->bytes);
    move_pieces(w, mode, GET, target, buffer);
    compose(pattern(w->rank, salt + 2), pattern(w->rank, salt + 1));
    expect_bytes(w, "get", buffer, image, w->bytes);
}

/* Every call takes MPI_PROC_NULL and a count of 0, and then touches nothing. */
static void move_nothing(struct window *w, enum mode mode)
{
    long origin = 1, result = 2;
    epoch_open(w, mode, w->next);
    for (enum call call = 0; call < CALLS; call++) {
        for (unsigned turn = 0; turn < FORMS; turn++) {
            struct operation o = operation_on(w, call, w->next, 0, 0, MPI_LONG, &origin, &result);
            o.form = form_for(mode, turn);
            o.compare = &origin;
            if (call < FETCH_AND_OP)
                issue_and_wait(&o, w->win);
            o.target = MPI_PROC_NULL;
            o.count = o.origin.count = o.result.count = 1;
            issue_and_wait(&o, w->win);
        }
    }
    epoch_close(w, w->next);
    EXPECT_IN(w, result == 2, "an empty operation fetched %ld", result);
}

static void all_modes(struct window *w)
{
    for (enum mode mode = 0; mode < MODES; mode++)
        put_then_get(w, mode, w->next, w->previous);
    put_then_get(w, w->memory % MODES, w->rank, w->rank);

    window_fill(w, noise);
    move_nothing(w, w->memory % MODES);
    window_expect(w, "empty operations", noise);
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    for (int i = 0; i < PIECES; i++)
        offsets[i + 1] = offsets[i] + (size_t)piece_bytes(i) + (i + 1 < PIECES ? GAP : 0);
    const size_t bytes = offsets[PIECES];
    noise = zeroed(bytes + SHIFTS);
    buffer = zeroed(bytes);
    image = zeroed(bytes);
    for (size_t i = 0; i < bytes + SHIFTS; i++)
        noise[i] = (char)scramble(i);

    on_every_memory(bytes, all_modes);
    free(noise);
    free(buffer);
    free(image);
    return test_finish();
}
