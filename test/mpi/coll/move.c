/* Every collective that only moves data: all forms, in place or not, at the sizes of every algorithm, with
 * datatypes that differ between the ranks. Whole buffers are compared, so that a stray write shows. */
/* ranks: 3 9 */
#include "forms.h"

enum {
    BCAST,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    ALLTOALLW,
    KINDS
};

struct trial {
    const struct party *party;
    int kind, count, root; /* the root's world rank */
    bool in_place;
};

struct buffer {
    int *data, stride, blocks;
    size_t length;
    MPI_Datatype type, types[MOST_RANKS];
    int counts[MOST_RANKS], places[MOST_RANKS], bytes[MOST_RANKS];
    MPI_Count counts_c[MOST_RANKS];
    MPI_Aint places_c[MOST_RANKS], bytes_c[MOST_RANKS];
};

static MPI_Datatype spaced;

static bool varies(int kind)
{
    return kind == GATHERV || kind == SCATTERV || kind == ALLGATHERV || kind >= ALLTOALLV;
}

static bool gathers(int kind)
{
    return kind == GATHER || kind == GATHERV;
}

static bool scatters(int kind)
{
    return kind == SCATTER || kind == SCATTERV;
}

static bool same_to_all(int kind)
{
    return kind == BCAST || kind == ALLGATHER || kind == ALLGATHERV;
}

static int count_between(const struct trial *t, int from, int to)
{
    return varies(t->kind) ? (from + (same_to_all(t->kind) ? 1 : to)) % 3 * t->count : t->count;
}

/* The blocks of a v form lie backwards, with gaps. */
static void make_buffer(struct buffer *b, const struct trial *t, bool out, int blocks, const int *others,
                        int stride)
{
    *b = (struct buffer){.stride = stride, .blocks = blocks, .type = stride == 1 ? MPI_INT : spaced};
    int end = 0;
    for (int n = 0; n < blocks; n++) {
        const int i = varies(t->kind) ? blocks - 1 - n : n;
        b->counts_c[i] = b->counts[i] =
            out ? count_between(t, rank, others[i]) : count_between(t, others[i], rank);
        b->places_c[i] = b->places[i] = end;
        b->bytes_c[i] = b->bytes[i] = end * stride * (int)sizeof(int);
        b->types[i] = b->type;
        end += b->counts[i] + varies(t->kind);
    }
    b->length = (size_t)end * stride + 1;
    b->data = malloc(b->length * sizeof(int));
}

static void put_block(const struct trial *t, const struct buffer *b, int *data, int block, int from, int to)
{
    const int first = from * 1009 + (same_to_all(t->kind) ? 0 : to * 65537) + pass * 7;
    for (int i = 0; i < b->counts[block]; i++)
        data[(size_t)(b->places[block] + i) * b->stride] = first + 3 * i;
}

static void call(const struct trial *t, const struct buffer *out, const struct buffer *in)
{
    MPI_Comm comm = t->party->comm;
    const int root = root_argument(t->party, t->root);
    const bool in_place = t->in_place && (t->kind >= ALLGATHER || rank == t->root);
    const void *from = in_place && !scatters(t->kind) ? MPI_IN_PLACE : out->data;
    void *to = in_place && scatters(t->kind) ? MPI_IN_PLACE : in->data;
#define OUT from, out->counts[0], out->type
#define IN to, in->counts[0], in->type
#define OUT_V(W) from, W(out->counts), W(out->places), out->type
#define IN_V(W) to, W(in->counts), W(in->places), in->type
#define FOR_BCAST(W) to, t->count, in->type, root, comm
#define FOR_ROOTED(W) OUT, IN, root, comm
#define FOR_GATHERV(W) OUT, IN_V(W), root, comm
#define FOR_SCATTERV(W) OUT_V(W), IN, root, comm
#define FOR_REGULAR(W) OUT, IN, comm
#define FOR_ALLGATHERV(W) OUT, IN_V(W), comm
#define FOR_ALLTOALLV(W) OUT_V(W), IN_V(W), comm
#define FOR_ALLTOALLW(W) \
    from, W(out->counts), W(out->bytes), out->types, to, W(in->counts), W(in->bytes), in->types, comm
    switch (t->kind) {
    case BCAST:
        CALL(Bcast, Ibcast, FOR_BCAST);
        break;
    case GATHER:
        CALL(Gather, Igather, FOR_ROOTED);
        break;
    case GATHERV:
        CALL(Gatherv, Igatherv, FOR_GATHERV);
        break;
    case SCATTER:
        CALL(Scatter, Iscatter, FOR_ROOTED);
        break;
    case SCATTERV:
        CALL(Scatterv, Iscatterv, FOR_SCATTERV);
        break;
    case ALLGATHER:
        CALL(Allgather, Iallgather, FOR_REGULAR);
        break;
    case ALLGATHERV:
        CALL(Allgatherv, Iallgatherv, FOR_ALLGATHERV);
        break;
    case ALLTOALL:
        CALL(Alltoall, Ialltoall, FOR_REGULAR);
        break;
    case ALLTOALLV:
        CALL(Alltoallv, Ialltoallv, FOR_ALLTOALLV);
        break;
    default:
        CALL(Alltoallw, Ialltoallw, FOR_ALLTOALLW);
    }
}

static void run(const struct trial *t, int turn)
{
    const struct party *party = t->party;
    const int kind = t->kind, all = party->peer_count;
    const bool is_root = rank == t->root, served = root_argument(party, t->root) >= 0;
    int outs = same_to_all(kind) ? 1 : all, ins = all;
    const int *targets = party->peers, *sources = party->peers;
    if (gathers(kind)) {
        outs = served;
        targets = &t->root;
        ins = is_root ? all : 0;
    } else if (kind < ALLGATHER) {
        outs = is_root && kind != BCAST ? all : 0;
        ins = kind == BCAST ? served || is_root : served && !(is_root && t->in_place);
        sources = &t->root;
    }

    struct buffer out, in;
    make_buffer(&out, t, true, outs, targets, 1 + (rank + turn) % 2);
    make_buffer(&in, t, false, ins, sources, 1 + (rank + turn / 2) / 2 % 2);
    int *expected = malloc(in.length * sizeof(int));
    EACH_PASS {
        memset(in.data, -1, in.length * sizeof(int));
        memset(out.data, -2, out.length * sizeof(int));
        memset(expected, -1, in.length * sizeof(int));
        for (int i = 0; i < outs; i++)
            put_block(t, &out, out.data, i, rank, targets[i]);
        for (int i = 0; i < ins; i++) {
            put_block(t, &in, expected, i, sources[i], rank);
            if (kind == BCAST ? is_root : t->in_place && (kind >= ALLTOALL || sources[i] == rank))
                put_block(t, &in, in.data, i, rank, sources[i]);
        }
        call(t, &out, &in);
        EXPECT(memcmp(in.data, expected, in.length * sizeof(int)) == 0,
               "kind %d, count %d, root %d, in place %d, form %d, wide %d, inter %d: wrong data", kind,
               t->count, t->root, t->in_place, form, wide, party->inter);
    }
    free(expected);
    free(in.data);
    free(out.data);
}

static void test(const struct party *party)
{
    /* The last count crosses a segment. Only the small ones take all six forms; the others take turns. */
    static const int counts[] = {3, 0, 100, 3001, 170001};
    int turn = 0;
    for (int kind = 0; kind < KINDS; kind++)
        for (int size = 0; size < (!party->inter && party->size == (kind == BCAST ? 5 : 2) ? 5 : 4); size++)
            for (int variant = 0; variant < (size == 0 ? 2 * FORMS : 2); variant++, turn++) {
                form = (size == 0 ? variant : turn) % FORMS;
                wide = size == 0 ? variant >= FORMS : turn / 2 % 2;
                const bool in_place = variant % 2 && kind != BCAST && !party->inter;
                run(&(struct trial){party, kind, counts[size], root_of_turn(party, turn), in_place}, turn);
            }
}

int main(void)
{
    test_start(MPI_THREAD_SINGLE);
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    on_each_party(test);
    MPI_Type_free(&spaced);
    return test_finish();
}
