/* Drives the provider, and sleeps until it needs driving. */
#include <errno.h>
#include <poll.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "transport/fabric/internal.h"

/* rxm takes in up to 32 messages whenever it is driven, and buffers any number. A poll must take out more. */
enum { ENTRIES_AT_ONCE = 64, NAP_STEP_NS = 5 * 1000, NAP_MOST_NS = 4 * 1000 * 1000 };

bool poll_retry_due;
static int queue_fd = -1, interrupt_fd = -1;
static bool counter_news; /* the counter moved while we prepared to sleep: the next poll says so */
static atomic_bool asleep;
static long backoff_ns;      /* grows while nothing happens */
static atomic_long sleep_ns; /* the limit of the next sleep, or 0 for none */

void poll_open(int descriptor)
{
    queue_fd = descriptor;
    interrupt_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (interrupt_fd < 0)
        runtime_fatal("eventfd failed: %s", strerror(errno));
}

void poll_close(void)
{
    close(interrupt_fd);
    queue_fd = interrupt_fd = -1;
}

void poll_rouse(void)
{
    if (atomic_load_explicit(&asleep, memory_order_relaxed) && atomic_exchange(&asleep, false))
        fabric_interrupt();
}

bool fabric_poll(packet_receiver *receive)
{
    struct fi_cq_msg_entry entries[ENTRIES_AT_ONCE];
    errno =
        0; /* tcp takes a stale EAGAIN for the reason why a stranger sent no greeting, and keeps it waiting */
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
    if (count == ENTRIES_AT_ONCE)
        poll_rouse();
    packet_post_receives();
    transfer_resume();
    bool happened = count > 0 || counter_news;
    counter_news = false;
    if (happened)
        backoff_ns = 0;
    return happened;
}

bool fabric_prepare_sleep(void)
{
    static uint64_t served;
    uint64_t now_served = fabric.served ? fi_cntr_read(fabric.served) : 0;
    if (now_served != served) {
        served = now_served;
        counter_news = true;
        return false;
    }
    bool announced = queue_fd >= 0;
    if (announced) {
        int result = fi_trywait(fabric.fabric, &(struct fid *){&fabric.cq->fid}, 1);
        if (result == -FI_EAGAIN)
            return false;
        announced = result == 0;
    }
    /* The descriptor does not announce room in the provider's queue. */
    bool nap = !announced || poll_retry_due;
    poll_retry_due = false;
    backoff_ns = nap ? MIN(backoff_ns + backoff_ns / 8 + NAP_STEP_NS, NAP_MOST_NS) : 0;
    atomic_store_explicit(&sleep_ns, backoff_ns, memory_order_relaxed);
    asleep = true;
    return true;
}

bool fabric_sleep(void)
{
    struct timespec limit = {.tv_nsec = atomic_load_explicit(&sleep_ns, memory_order_relaxed)};
    struct pollfd fds[] = {{.fd = interrupt_fd, .events = POLLIN}, {.fd = queue_fd, .events = POLLIN}};
    eventfd_t interrupts;
    if (ppoll(fds, COUNT_OF(fds), limit.tv_nsec ? &limit : NULL, NULL) > 0 && fds[0].revents)
        eventfd_read(interrupt_fd, &interrupts);
    asleep = false;
    return fds[1].revents;
}

void fabric_interrupt(void)
{
    eventfd_write(interrupt_fd, 1);
}
