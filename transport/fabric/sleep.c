/* Sleeps until the provider needs driving. */
#include <poll.h>
#include <sys/eventfd.h>

#include "transport/fabric/internal.h"

enum { NAP_STEP_NS = 5 * 1000, NAP_MOST_NS = 4 * 1000 * 1000 };

bool sleep_retry_due, sleep_events_due;
static int queue_fd = -1, events_fd = -1, interrupt_fd = -1;
static bool counter_news; /* the counter moved while we prepared to sleep: the next poll says so */
static atomic_bool asleep;
static long backoff_ns;      /* grows while nothing happens */
static atomic_long sleep_ns; /* the limit of the next sleep, or 0 for none */

void sleep_open(int descriptor)
{
    queue_fd = descriptor;
    if (fabric.events && !fabric.wait_set)
        fabric_check(fi_control(&fabric.events->fid, FI_GETWAIT, &events_fd),
                     "fi_control of the event queue");
    interrupt_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (interrupt_fd < 0)
        runtime_fatal("eventfd failed: %s", strerror(errno));
    doorbell_open();
}

void sleep_close(void)
{
    close(interrupt_fd);
    doorbell_close();
    queue_fd = events_fd = interrupt_fd = -1;
}

void sleep_end(void)
{
    if (atomic_load_explicit(&asleep, memory_order_relaxed) && atomic_exchange(&asleep, false))
        fabric_interrupt();
}

bool sleep_note_poll(bool completed)
{
    bool happened = completed || counter_news;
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
    sleep_events_due = true;
    if (events_fd >= 0 && fi_trywait(fabric.fabric, &(struct fid *){&fabric.events->fid}, 1) == -FI_EAGAIN)
        return false;
    if (fabric.wait_set && fi_wait(fabric.wait_set, 0) == 0)
        return false;
    bool announced = queue_fd >= 0;
    if (announced) {
        int result = fi_trywait(fabric.fabric, &(struct fid *){&fabric.cq->fid}, 1);
        if (result == -FI_EAGAIN)
            return false;
        announced = result == 0;
    }
    /* The descriptor does not announce room in the provider's queue. */
    bool nap = !announced || sleep_retry_due;
    sleep_retry_due = false;
    backoff_ns = nap ? MIN(backoff_ns + backoff_ns / 8 + NAP_STEP_NS, NAP_MOST_NS) : 0;
    atomic_store_explicit(&sleep_ns, backoff_ns, memory_order_relaxed);
    asleep = true;
    return true;
}

/* True if the first descriptor ended it. */
static bool sleep_on(int first, int second, long nanoseconds)
{
    struct pollfd fds[] = {{interrupt_fd, POLLIN, 0}, {first, POLLIN, 0}, {second, POLLIN, 0}};
    eventfd_t interrupts;
    if (ppoll(fds, COUNT_OF(fds), nanoseconds ? &(struct timespec){.tv_nsec = nanoseconds} : NULL, NULL) >
            0 &&
        fds[0].revents)
        eventfd_read(interrupt_fd, &interrupts);
    return fds[1].revents;
}

bool fabric_sleep(void)
{
    const bool traffic = sleep_on(queue_fd, events_fd, atomic_load_explicit(&sleep_ns, memory_order_relaxed));
    asleep = false;
    return traffic;
}

bool fabric_nap(uint64_t nanoseconds, bool listens)
{
    const bool rung = sleep_on(listens ? doorbell : -1, -1, (long)nanoseconds);
    if (rung)
        doorbell_answer();
    return rung;
}

void fabric_interrupt(void)
{
    eventfd_write(interrupt_fd, 1);
}
