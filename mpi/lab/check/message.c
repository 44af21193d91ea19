/* Order through messages, and their buffers. A clock goes ahead of each, and counts once the program learns
 * of the message. A collective's messages pass on all that it has gathered. But only a rank that gives data
 * adds its clock, and only one that gets data takes the result, so the order is the same whatever the
 * algorithm. */
#include "mpi/coll/block.h"
#include "mpi/lab/check/check.h"
#include "mpi/p2p/transfer.h"

enum { NOTE_SYNCHRONOUS = 1, USES_DECLARED = 256 };

#define GATHERED(context, tag) ((struct mail_address){MAIL_COLLECTIVE, -1, context, tag})
#define NOT_PASSED_ON(context, tag) ((struct mail_address){MAIL_COLLECTIVE, -2, context, tag})
#define PARTITION(sender) \
    ((struct mail_address){MAIL_PARTITION, sender, (uintptr_t)send, round << 32 | partition})
#define POSTED(receive) ((struct mail_address){MAIL_MATCHED, -1, (uintptr_t)(receive), 0})

/* A request has its buffer until the program completes or frees it. */
static void note_buffer(const struct p2p_transfer *transfer, size_t bytes, bool writes, const tick *now)
{
    const struct datatype *type = transfer->type ? transfer->type : datatype_named(MPI_BYTE);
    const uint64_t group = transfer->request.owner ? (uintptr_t)transfer : 0;
    if (bytes)
        access_buffer(
            &(struct rma_buffer){transfer->buffer, transfer->capacity / type->size, type}, bytes,
            (struct access){.group = group, .epoch = group ? IN_MESSAGE : IN_PROGRAM, .writes = writes}, now);
}

void buffer_used(const void *buffer, size_t count, const struct datatype *type, unsigned use)
{
    type = type ? type : datatype_named(MPI_BYTE);
    LOCK_THIS_BLOCK();
    if (check_is_on)
        access_buffer(
            &(struct rma_buffer){(void *)buffer, count, type}, count * type->size,
            (struct access){.epoch = IN_PROGRAM, .writes = use & USE_WRITES, .frees = use & USE_FREES},
            clock_export(ROOM_FOR_CLOCK));
}

uint64_t message_leaving(const struct p2p_transfer *send)
{
    static uint64_t messages;
    const uint64_t channel = send->envelope.context % CHANNELS;
    if (!check_is_on || channel > CHANNEL_COLL || peer_is_guest(send->peer))
        return 0;
    const tick *clock;
    if (channel == CHANNEL_P2P) {
        clock = clock_export(ROOM_FOR_CLOCK);
        note_buffer(send, send->size, false, clock);
    } else {
        const struct mail *gathered = mail_find(GATHERED(send->envelope.context, send->envelope.tag));
        clock = gathered ? gathered->clock : NULL;
    }
    const uint64_t note = 2 * ++messages + (send->synchronous ? NOTE_SYNCHRONOUS : 0);
    mail_send(send->peer, (struct mail_address){MAIL_MESSAGE, runtime_job.rank, note, 0}, clock, 0);
    return note;
}

void message_matched(const struct p2p_transfer *receive)
{
    const uint64_t note = receive->note, context = receive->matched.context, tag = receive->matched.tag;
    facts_matched(receive);
    if (note && context % CHANNELS == CHANNEL_COLL) {
        struct mail *mail = mail_find((struct mail_address){MAIL_MESSAGE, receive->source, note, 0});
        const bool direct = mail_at(GATHERED(context, tag))->flags & USE_DIRECT;
        clock_join(&mail_at(direct ? NOT_PASSED_ON(context, tag) : GATHERED(context, tag))->clock,
                   mail->clock);
        mail_drop(mail);
    }
    /* The end of a synchronous send tells the sender that the receive was posted. */
    struct mail *posted = mail_at(POSTED(receive));
    if (note & NOTE_SYNCHRONOUS)
        mail_send(receive->source, (struct mail_address){MAIL_MATCHED, runtime_job.rank, note, 0},
                  posted->clock, 0);
    mail_drop(posted);
}

void message_probed(int peer, uint64_t note)
{
    const struct mail *mail = mail_find((struct mail_address){MAIL_MESSAGE, peer, note, 0});
    if (mail)
        clock_acquire(mail->clock);
}

static bool acquire_if_there(struct mail_address address)
{
    const bool there = mail_find(address);
    if (there)
        mail_acquire(address);
    return there;
}

/* A blocking receive writes only after the message was sent. */
void message_transfer(struct p2p_transfer *it, bool ends)
{
    const bool sends = it->request.role == REQUEST_SENDS;
    if (!ends && !sends && it->envelope.context % CHANNELS == CHANNEL_P2P) {
        const tick *now = clock_export(ROOM_FOR_CLOCK);
        clock_join(&mail_at(POSTED(it))->clock, now);
        note_buffer(it, it->request.owner ? it->capacity : 0, true, now);
    }
    if (!ends)
        return;
    if (it->request.role == REQUEST_RECEIVES &&
        acquire_if_there((struct mail_address){MAIL_MESSAGE, it->source, it->note, 0}) && !it->request.owner)
        note_buffer(it, it->size, true, clock_export(ROOM_FOR_CLOCK));
    access_end_own(it);
    if (sends && it->synchronous)
        acquire_if_there((struct mail_address){MAIL_MATCHED, it->peer, it->note, 0});
}

/* Blocks that a user's operation may touch count as the program's own accesses. */
void collective_uses(uint64_t context, uint32_t tag, const struct block *block, unsigned use)
{
    struct mail *mail = mail_find(GATHERED(context, tag));
    if (!mail)
        return;
    const tick *now = clock_export(ROOM_FOR_CLOCK);
    use &= block_size(*block) ? ~0U : USE_DIRECT;
    if (!mail->flags)
        memset(mail->clock, 0, CLOCK_BYTES);
    mail->flags |= USES_DECLARED | use;
    clock_join(&mail->clock, use & USE_READS ? now : NULL);
    access_buffer(&(struct rma_buffer){block->at, block->count, block->type}, block_size(*block),
                  (struct access){.group = (uintptr_t)mail,
                                  .epoch = use & USE_CALLS_BACK ? IN_PROGRAM : IN_MESSAGE,
                                  .writes = use & USE_WRITES},
                  now);
}

/* One that declares no blocks is a barrier, or the library's own, and orders like a barrier. */
void message_collective(uint64_t context, uint32_t tag, bool ends, bool seen)
{
    if (!ends) {
        clock_join(&mail_at(GATHERED(context, tag))->clock, clock_export(ROOM_FOR_CLOCK));
        return;
    }
    struct mail *mail = mail_find(GATHERED(context, tag));
    if (mail && mail->flags)
        access_end_own(mail);
    acquire_if_there(NOT_PASSED_ON(context, tag));
    if (mail && seen && (!mail->flags || mail->flags & USE_WRITES))
        mail_acquire(mail->address);
    else if (mail)
        mail_drop(mail);
}

void partition_ready(int peer, MPI_Request send, uint64_t round, size_t partition)
{
    if (!check_is_on || peer_is_guest(peer))
        return;
    const tick *now = clock_export(ROOM_FOR_CLOCK);
    mail_send(peer, PARTITION(runtime_job.rank), now, 0);
}

bool partition_arrived(int peer, MPI_Request send, uint64_t round, size_t partition, bool last)
{
    struct mail *mail = mail_find(PARTITION(peer));
    if (!mail)
        return !check_is_on || peer_is_guest(peer);
    if (last)
        mail_drop(mail);
    else
        clock_acquire(mail->clock);
    return true;
}
