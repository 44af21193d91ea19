/* Drives the provider, and hands each completion entry to its owner. */

#include "transport/fabric/internal.h"

bool fabric_poll(packet_receiver *receive)
{
    struct fi_cq_msg_entry entries[ENTRIES_AT_ONCE];
    if (slots.taken[POOL_TRANSFER] > 0 && fabric_is_efa())
        knock_on_slow_peers();
    slots_post_receives();
    /* tcp takes a stale EAGAIN for the reason why a stranger sent no greeting, and keeps it waiting. */
    errno = 0;
    ssize_t count = fi_cq_read(fabric.cq, entries, ENTRIES_AT_ONCE);
    if (count == -FI_EAVAIL)
        fabric_read_error();
    else if (count != -FI_EAGAIN)
        fabric_check(count, "fi_cq_read");
    for (ssize_t i = 0; i < count; i++) {
        struct slot *slot = slot_of_context(entries[i].op_context);
        if (!slot) /* some providers write entries that nobody asked for */
            continue;
        if (slot->pool == POOL_RECEIVE)
            packet_arrived(slot, entries[i].len, receive);
        if (slot->pool == POOL_SEND)
            share_remove(slot);
        if (slot->pool == POOL_TRANSFER)
            transfer_complete(slot);
        else
            slot_give(slot);
    }
    if (count >= SPARE_RECEIVES) /* entries may be left, or messages that wait for a buffer */
        sleep_end();
    const bool connected = fabric.events && connections_poll();
    if (count != 1) /* a lone packet may be awaited, and its buffer is a spare */
        slots_post_receives();
    packet_resume();
    transfer_resume();
    return sleep_note_poll(count > 0 || connected);
}
