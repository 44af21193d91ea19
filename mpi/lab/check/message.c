/* Order through messages. A clock goes ahead of each, and counts once the program learns of the message.
 * A collective's messages pass on all that it has gathered, so it orders just the ranks that its data links.
 */
#include "mpi/lab/facts.h"
#include "mpi/p2p/transfer.h"

enum { NOTE_SYNCHRONOUS = 1 };

static struct mail_address gathered_by(uint64_t context, uint32_t tag)
{
    return (struct mail_address){MAIL_COLLECTIVE, -1, context, tag};
}

static void note_buffer(const struct p2p_transfer *transfer, bool writes)
{
    if (!transfer->type && transfer->size)
        loads_note(lab_caller(), api_call.name, (uintptr_t)transfer->buffer, transfer->size, writes);
}

uint64_t message_leaving(const struct p2p_transfer *send)
{
    static uint64_t messages;
    const uint64_t channel = send->envelope.context % CHANNELS;
    if (!check_is_on || channel > CHANNEL_COLL || peer_is_guest(send->peer))
        return 0;
    const tick *clock;
    if (channel == CHANNEL_P2P) {
        note_buffer(send, false);
        clock = clock_export(ROOM_FOR_CLOCK);
    } else {
        const struct mail *gathered = mail_find(gathered_by(send->envelope.context, send->envelope.tag));
        clock = gathered ? gathered->clock : NULL;
    }
    const uint64_t note = 2 * ++messages + (send->synchronous ? NOTE_SYNCHRONOUS : 0);
    mail_send(send->peer, (struct mail_address){MAIL_MESSAGE, runtime_job.rank, note, 0}, clock, 0);
    return note;
}

void message_matched(const struct p2p_transfer *receive)
{
    const int peer = receive->source;
    const uint64_t note = receive->note;
    facts_matched(receive);
    if (note && receive->matched.context % CHANNELS == CHANNEL_COLL) {
        struct mail *mail = mail_find((struct mail_address){MAIL_MESSAGE, peer, note, 0});
        clock_join(&mail_at(gathered_by(receive->matched.context, receive->matched.tag))->clock, mail->clock);
        mail_drop(mail);
    }
    /* The end of a synchronous send tells the sender that the receive has begun. */
    if (!(note & NOTE_SYNCHRONOUS))
        return;
    tick *now = ROOM_FOR_CLOCK;
    strands_export(now);
    mail_send(peer, (struct mail_address){MAIL_MATCHED, runtime_job.rank, note, 0}, now, 0);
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

void message_received(const struct p2p_transfer *receive)
{
    if (receive->source >= 0 &&
        acquire_if_there((struct mail_address){MAIL_MESSAGE, receive->source, receive->note, 0}))
        note_buffer(receive, true);
}

void message_sent(const struct p2p_transfer *send)
{
    facts_sent(send);
    if (send->synchronous && send->peer >= 0)
        acquire_if_there((struct mail_address){MAIL_MATCHED, send->peer, send->note, 0});
}

void collective_begun(uint64_t context, uint32_t tag)
{
    if (!check_is_on)
        return;
    const tick *now = clock_export(ROOM_FOR_CLOCK);
    clock_join(&mail_at(gathered_by(context, tag))->clock, now);
}

void collective_ended(uint64_t context, uint32_t tag, bool seen)
{
    struct mail *mail = mail_find(gathered_by(context, tag));
    if (mail && seen)
        mail_acquire(mail->address);
    else if (mail)
        mail_drop(mail);
}

static struct mail_address of_partition(int sender, MPI_Request send, uint64_t round, size_t partition)
{
    return (struct mail_address){MAIL_PARTITION, sender, (uintptr_t)send, round << 32 | partition};
}

void partition_ready(int peer, MPI_Request send, uint64_t round, size_t partition)
{
    if (!check_is_on || peer_is_guest(peer))
        return;
    const tick *now = clock_export(ROOM_FOR_CLOCK);
    mail_send(peer, of_partition(runtime_job.rank, send, round, partition), now, 0);
}

bool partition_arrived(int peer, MPI_Request send, uint64_t round, size_t partition, bool last)
{
    struct mail *mail = mail_find(of_partition(peer, send, round, partition));
    if (!mail)
        return !check_is_on || peer_is_guest(peer);
    if (last)
        mail_drop(mail);
    else
        clock_acquire(mail->clock);
    return true;
}
