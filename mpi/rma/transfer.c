/* Cuts an operation into pieces along its datatypes, and offers each to the link. What the link does not take
 * waits in its queue, and goes on from the same position. */
#include "mpi/rma/transfer.h"

#include "mpi/rma/grant.h"

/* An operation that the link could not take whole, or whose completion is followed. It holds its types, and
 * its client counts one more than its pieces until the last of them has left. Guarded by the progress lock.
 * On mapped memory it is only a walk, on the stack. */
struct transfer {
    struct request request; /* if it has a kind */
    struct link_task task;
    struct link_client client;
    struct rma_op op;
    size_t position;                               /* how many bytes the link has taken */
    struct datatype_cursor origin, result, target; /* started on first use */
    char word[2][sizeof(uint64_t)];                /* see keep_words */
};

static bool is_dense(const struct rma_buffer *buffer)
{
    return !buffer->type || buffer->type->dense;
}

/* Of a dense buffer. */
static char *first_byte(const struct rma_buffer *buffer)
{
    return buffer->type ? datatype_address(buffer->address, buffer->type->true_lb) : NULL;
}

static struct datatype_cursor *moved_to(struct datatype_cursor *cursor, const struct rma_buffer *buffer,
                                        size_t position)
{
    if (!cursor->type)
        cursor_start(cursor, buffer->type, buffer->count);
    if (cursor->total - cursor->left != position)
        cursor_seek(cursor, position);
    return cursor;
}

static void pack(struct link_client *client, size_t position, void *packed, size_t bytes)
{
    struct transfer *transfer = CONTAINER_OF(client, struct transfer, client);
    cursor_pack(moved_to(&transfer->origin, &transfer->op.origin, position), transfer->op.origin.address,
                packed, bytes);
}

static void unpack(struct link_client *client, size_t position, const void *packed, size_t bytes)
{
    struct transfer *transfer = CONTAINER_OF(client, struct transfer, client);
    cursor_unpack(moved_to(&transfer->result, &transfer->op.result, position), transfer->op.result.address,
                  packed, bytes);
}

/* A pair with padding must be updated whole, so it is a block of its own. */
static bool has_padding(const struct rma_op *op)
{
    return link_is_update(op->action) && !op->target.type->basic->dense;
}

static void start(struct transfer *transfer, const struct rma_op *op)
{
    transfer->op = *op;
    transfer->position = 0;
    transfer->request.kind = NULL;
    transfer->client = (struct link_client){.pending = 1, .pack = pack, .unpack = unpack};
    transfer->origin.type = transfer->result.type = transfer->target.type = NULL;
}

/* Where the next bytes of one of our buffers are, or NULL if they are to be packed. May shorten the piece.
 * Each block is judged by itself, so a long one goes directly wherever it stands among short ones. */
static char *next_local(const struct transfer *transfer, const struct rma_buffer *buffer,
                        struct datatype_cursor *cursor, size_t *most)
{
    if (LIKELY(is_dense(buffer)))
        return buffer->type ? first_byte(buffer) + transfer->position : NULL;
    if (link_is_update(transfer->op.action))
        return NULL;
    moved_to(cursor, buffer, transfer->position);
    const size_t block = cursor->run.length - cursor->used;
    *most = smaller(*most, block >= LONG_BLOCK_BYTES ? block : PACKED_PIECE_BYTES);
    return block >= LONG_BLOCK_BYTES
               ? datatype_address(buffer->address, cursor->run.offset + (MPI_Aint)cursor->used)
               : NULL;
}

static struct link_run next_remote(struct transfer *transfer, size_t most)
{
    const struct rma_op *op = &transfer->op;
    if (LIKELY(op->target.type->dense))
        return (struct link_run){op->address + (uint64_t)op->target.type->true_lb + transfer->position, 0,
                                 most, 1};
    struct datatype_run run;
    cursor_next(moved_to(&transfer->target, &op->target, transfer->position), has_padding(op) ? 1 : most,
                &run);
    return (struct link_run){op->address + (uint64_t)run.offset, run.stride,
                             has_padding(op) ? op->target.type->basic->size : run.length, run.count};
}

static ALWAYS_INLINED void start_piece(struct link_piece *piece, const struct rma_op *op)
{
    const uintptr_t type =
        link_is_update(op->action) ? (uintptr_t)op->target.type->basic->handle - DATATYPE_FIRST : 0;
    piece->work = (struct link_work){(uint8_t)op->action, (uint8_t)type, .compare = op->compare};
    piece->sends = op->origin.type;
    piece->fetches = op->result.type;
    piece->notifies = op->notifies;
}

static void next_piece(struct transfer *transfer, struct link_piece *piece)
{
    const struct rma_op *op = &transfer->op;
    size_t most = op->bytes - transfer->position;
    start_piece(piece, op);
    piece->work.operand = next_local(transfer, &op->origin, &transfer->origin, &most);
    piece->work.result = next_local(transfer, &op->result, &transfer->result, &most);
    piece->run = next_remote(transfer, most);
    piece->position = transfer->position;
    piece->whole = piece->run.length == op->bytes;
    piece->client = &transfer->client;
}

/* Most operations are one block at both ends, and need no record if the link takes it. Gives how much it
 * took. */
static ALWAYS_INLINED size_t offer_whole(const struct rma_op *op)
{
    struct link *link = &op->to->link;
    if (!is_dense(&op->origin) || !is_dense(&op->result) || !op->target.type->dense || !link_is_open(link))
        return 0;
    struct link_piece piece;
    start_piece(&piece, op);
    piece.work.operand = first_byte(&op->origin);
    piece.work.result = first_byte(&op->result);
    piece.run = (struct link_run){op->address + (uint64_t)op->target.type->true_lb, 0, op->bytes, 1};
    piece.position = 0;
    piece.whole = true;
    piece.client = NULL;
    return link_carry(link, &piece);
}

/* The target's bytes from the lowest to the highest that the operation touches. */
static struct span span_of(const struct rma_op *op)
{
    MPI_Aint low, high;
    datatype_span(op->target.type, op->target.count, &low, &high);
    return (struct span){op->address + (uint64_t)low, (size_t)(high - low)};
}

static char *block_mapping(const struct rma_op *op, const struct link_run *run, size_t block)
{
    return link_mapping(&op->to->link, run->address + block * (uint64_t)run->stride, run->length,
                        link_is_update(op->action));
}

static bool maps_every_block(const struct rma_op *op)
{
    struct transfer walk;
    for (start(&walk, op); walk.position < op->bytes;) {
        const struct link_run run = next_remote(&walk, op->bytes - walk.position);
        for (size_t block = 0; block < run.count; block++)
            if (!block_mapping(op, &run, block))
                return false;
        walk.position += run_bytes(&run);
    }
    return true;
}

/* Does the work with no lock, if all of the target buffer is mapped and may be used now. Gives how much it
 * did. In a dynamic window the blocks may lie in several regions. */
static OUT_OF_LINE size_t apply_mapped(const struct rma_op *op)
{
    target_resume_short_paths(op->to);
    const struct span span = span_of(op);
    char *lowest = link_mapping(&op->to->link, span.start, span.size, link_is_update(op->action));
    if (lowest && !link_is_update(op->action)) {
        void *target = datatype_address(lowest, (MPI_Aint)(op->address - span.start));
        if (op->action == LINK_PUT)
            datatype_copy(target, op->target.count, op->target.type, op->origin.address, op->origin.count,
                          op->origin.type);
        else
            datatype_copy(op->result.address, op->result.count, op->result.type, target, op->target.count,
                          op->target.type);
        link_note_store();
        return op->bytes;
    }
    if (!lowest && (op->target.type->dense || !maps_every_block(op)))
        return 0;
    struct transfer walk;
    struct link_piece piece;
    for (start(&walk, op); walk.position < op->bytes;) {
        next_piece(&walk, &piece);
        piece.run.count = lowest ? piece.run.count : 1;
        char *place = lowest ? lowest + (piece.run.address - span.start) : block_mapping(op, &piece.run, 0);
        if (!place)
            break;
        walk.position += link_carry_mapped(&op->to->link, &piece, place);
    }
    return walk.position;
}

/* True once the link has taken all of it, or refused the rest for good. */
static bool advance(struct transfer *transfer)
{
    struct link_piece piece;
    while (transfer->position < transfer->op.bytes) {
        next_piece(transfer, &piece);
        const size_t taken = link_carry(&transfer->op.to->link, &piece);
        if (!taken)
            return false;
        if (UNLIKELY(taken == LINK_FAULT)) {
            transfer->client.failed = true;
            break;
        }
        transfer->position += taken;
    }
    return true;
}

static void finish(struct link_client *client)
{
    struct transfer *transfer = CONTAINER_OF(client, struct transfer, client);
    op_hold_types(&transfer->op, datatype_release);
    if (!transfer->request.kind) {
        free(transfer);
        return;
    }
    transfer->request.error = client->failed ? MPI_ERR_RMA_RANGE : MPI_SUCCESS;
    request_complete(&transfer->request);
}

static bool step(struct link_task *task, struct link *link UNUSED)
{
    struct transfer *transfer = CONTAINER_OF(task, struct transfer, task);
    if (!advance(transfer))
        return false;
    link_client_release(&transfer->client);
    return true;
}

/* Programs pass a short-lived variable for one element, and get away with it where nothing queues. */
static void keep_words(struct transfer *transfer)
{
    struct rma_op *op = &transfer->op;
    if (!op->origin.type || !op->origin.type->predefined || !op->origin.type->dense ||
        op->bytes > sizeof *transfer->word)
        return;
    op->origin.address = memcpy(transfer->word[0], op->origin.address, op->bytes);
    if (op->compare)
        op->compare = memcpy(transfer->word[1], op->compare, op->bytes);
}

static OUT_OF_LINE void send_rest(const struct rma_op *op, size_t position, MPI_Request *request)
{
    static const struct request_kind kind = {.destroy = request_free_record};
    struct link *link = &op->to->link;
    struct transfer *transfer = runtime_realloc(NULL, 1, sizeof *transfer);
    start(transfer, op);
    transfer->position = position;
    transfer->task.step = step;
    transfer->client.finished = finish;
    op_hold_types(op, datatype_retain);
    if (request) {
        request_init(&transfer->request, &kind, ON_WIN(op->win->owner.handle));
        *request = request_publish(&transfer->request);
    }
    if (!link_is_open(link) || !step(&transfer->task, link)) {
        keep_words(transfer);
        link_enqueue(link, &transfer->task);
    }
}

/* Memory that is not there now may be attached by the time that the lock is granted. */
static size_t attached_bytes(const struct rma_op *op, uint64_t address)
{
    const size_t bytes = link_attached_bytes(&op->to->link, address);
    if (bytes || target_access(op->to) != ACCESS_PENDING)
        return bytes;
    grant_await(op->win, op->to);
    return link_attached_bytes(&op->to->link, address);
}

/* A block may cross from one region into the next, but an element may not. */
static int check_block_attached(const struct rma_op *op, uint64_t address, size_t left)
{
    const size_t element = link_is_update(op->action) ? op->target.type->basic->size : 1;
    for (size_t length; left; address += length, left -= length) {
        length = attached_bytes(op, address);
        length = length < left ? length - length % element : left;
        if (!length)
            return error_set(MPI_ERR_RMA_RANGE,
                             "%zu bytes at address %#" PRIx64 " are not attached at rank %d%s", left, address,
                             op->to->link.rank,
                             link_was_detached(&op->to->link, address)
                                 ? ", which has detached that region: MPI_Win_detach must wait until all "
                                   "access to it is complete"
                                 : "");
    }
    return MPI_SUCCESS;
}

static OUT_OF_LINE int check_attached(const struct rma_op *op)
{
    struct transfer walk;
    for (start(&walk, op); walk.position < op->bytes;) {
        const struct link_run run = next_remote(&walk, op->bytes - walk.position);
        for (size_t block = 0; block < run.count; block++)
            TRY(check_block_attached(op, run.address + block * (uint64_t)run.stride, run.length));
        walk.position += run_bytes(&run);
    }
    return MPI_SUCCESS;
}

static int issue_locked(const struct rma_op *op, size_t done, MPI_Request *request)
{
    struct link *link = &op->to->link;
    if (op->win->flavor == MPI_WIN_FLAVOR_DYNAMIC) {
        const struct span span = span_of(op);
        if (UNLIKELY(link_attached_bytes(link, span.start) < span.size))
            TRY(check_attached(op));
    }
    if (UNLIKELY(request || link_queue_is_full(link))) {
        grant_demand(op->to);
        PROGRESS_UNTIL(!link_queue_is_full(link));
    }
    const size_t taken = request || done ? done : offer_whole(op);
    if (UNLIKELY(taken < op->bytes))
        send_rest(op, taken, request);
    return MPI_SUCCESS;
}

bool rma_issue_block(struct rma_target *target, const struct link_piece *piece, MPI_Datatype datatype)
{
    struct link *link = &target->link;
    const size_t bytes = piece->run.length;
    LOCK_THIS_BLOCK();
    if ((link->set->dynamic && link_attached_bytes(link, piece->run.address) < bytes) || !link_is_open(link))
        return false;
    const size_t taken = link_carry(link, piece);
    if (UNLIKELY(taken < bytes)) {
        const struct datatype *type = datatype_named(datatype);
        const size_t count = bytes / type->size;
        send_rest(&(struct rma_op){window_of(link->set),
                                   target,
                                   piece->work.action,
                                   {(void *)piece->work.operand, count, piece->sends ? type : NULL},
                                   {piece->work.result, count, piece->fetches ? type : NULL},
                                   {NULL, count, type},
                                   piece->work.compare,
                                   piece->run.address,
                                   bytes,
                                   .notifies = false},
                  taken, NULL);
    }
    return true;
}

int rma_issue_from(const struct rma_op *op, size_t position)
{
    if (!op->win->fenced)
        grant_await(op->win, op->to);
    return issue_locked(op, position, NULL);
}

int rma_issue(const struct rma_op *op, MPI_Request *request)
{
    struct window *win = op->win;
    if (UNLIKELY(target_access(op->to) < ACCESS_LOCKED) && !win->fenced)
        (hooks ? grant_await : grant_request)(win, op->to);
    /* A notification may come with no bytes, and then with any displacement. */
    const bool maps = op->bytes && link_may_map(&op->to->link) && target_access(op->to) != ACCESS_PENDING;
    const size_t done = maps ? apply_mapped(op) : 0;
    if (done < op->bytes) {
        progress_lock();
        const int error = issue_locked(op, done, request);
        progress_unlock();
        TRY(error);
    } else if (request) {
        *request = request_completed;
    }
    if (UNLIKELY(op->notifies)) {
        grant_demand(op->to); /* its consumer is waiting, though no flush may come */
        link_signal_at(&op->to->link, window_link(win->counters, op->to->link.rank),
                       WORD_COUNTERS + (size_t)op->counter, 1);
    }
    link_count(&op->to->link, done == op->bytes, op->bytes);
    if (!atomic_load_explicit(&win->used, memory_order_relaxed))
        atomic_store_explicit(&win->used, true, memory_order_relaxed);
    return MPI_SUCCESS;
}
