/* Tells the checker how POSIX threads and those of an OpenMP team are ordered. For the latter these functions
 * stand before GCC's runtime, which has no tool interface, and pass each call on.
 *
 * Order passes through a few clocks that the whole process shares. That is coarse, so it can hide a race but
 * raises no false alarm. For the same reason a nested team is one strand. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <threads.h>

#include "mpi/lab/instrument/threads.h"

static atomic_bool team_is_on, tasks_depend;
static atomic_uint threads_made;
static _Thread_local struct member {
    unsigned home; /* its strand, but for a section */
    unsigned barriers;
    unsigned frames; /* of the program's, since the runtime last had control */
    bool in_section, has_polled;
} member __attribute__((tls_model("initial-exec")));

static void order(enum strand_step step, unsigned argument)
{
    if (team_is_on || threads_made)
        oriel_private_order(step, argument);
}

void threads_release(void)
{
    order(STRAND_RELEASE, THROUGH_LOCKS);
}

void threads_acquire(void)
{
    order(STRAND_ACQUIRE, THROUGH_LOCKS);
}

void threads_poll(void)
{
    member.has_polled = true;
}

void threads_end_poll(void)
{
    if (member.has_polled)
        threads_acquire();
    member.has_polled = false;
}

/* A function that the runtime calls is a task. */
void threads_enter_function(void)
{
    if (member.frames++)
        return;
    order(STRAND_ACQUIRE, THROUGH_FORKS);
    if (tasks_depend)
        order(STRAND_ACQUIRE, THROUGH_TASKS);
}

void threads_leave_function(void)
{
    if (--member.frames == 0)
        order(STRAND_RELEASE, THROUGH_TASKS);
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
#define AROUND(name, before, after)                                                       \
    PASS_ON(name, dlsym(RTLD_NEXT, #name), before; const unsigned frames = member.frames; \
            member.frames = 0, member.frames = frames; after)

struct region {
    void (*body)(void *);
    void *data;
    bool outermost;
    unsigned creator; /* its strand */
};

static void run_region(void *argument)
{
    const struct region *region = argument;
    const struct member outside = member;
    int (*thread_number)(void) = (int (*)(void))dlsym(RTLD_NEXT, "omp_get_thread_num");
    member = (struct member){region->outermost ? (unsigned)thread_number() : region->creator, .frames = 1};
    order(STRAND_BECOME, member.home);
    order(STRAND_ACQUIRE, THROUGH_FORKS);
    region->body(region->data);
    order(STRAND_RELEASE, THROUGH_JOINS);
    member = outside;
}

static struct region fork_team(word body, word data)
{
    const bool outermost = !atomic_exchange(&team_is_on, true);
    if (outermost)
        order(STRANDS_PART, 0);
    order(STRAND_RELEASE, THROUGH_FORKS);
    return (struct region){(void (*)(void *))body, (void *)data, outermost, member.home};
}

static void join_team(const struct region *region)
{
    order(STRAND_ACQUIRE, THROUGH_JOINS);
    order(STRAND_ACQUIRE, THROUGH_TASKS);
    if (region->outermost) {
        order(STRANDS_MERGE, 0);
        team_is_on = false;
    }
}

#define PARALLEL(form)                                                                        \
    AROUND(GOMP_parallel##form, struct region region = fork_team(a, b); a = (word)run_region; \
           b = (word)&region, join_team(&region))
PARALLEL()
PARALLEL(_sections)
PARALLEL(_loop_static)
#define EITHER_ORDER(schedule) PARALLEL(_loop_##schedule) PARALLEL(_loop_nonmonotonic_##schedule)
EITHER_ORDER(dynamic)
EITHER_ORDER(guided)
EITHER_ORDER(runtime)
PARALLEL(_loop_maybe_nonmonotonic_runtime)

/* Barriers take turns with two clocks, since a thread may reach the next before another has left the last. */
#define BARRIER(name)                                                                  \
    AROUND(name, const unsigned clock = THROUGH_EVEN_BARRIERS + member.barriers++ % 2; \
           order(STRAND_RELEASE, clock),                                               \
           (order(STRAND_ACQUIRE, clock), order(STRAND_ACQUIRE, THROUGH_TASKS)))
#define BARRIERS(name) BARRIER(name) BARRIER(name##_cancel)
BARRIERS(GOMP_barrier)
BARRIERS(GOMP_loop_end)
BARRIERS(GOMP_sections_end)

/* Any thread may get a section, so one that runs two of them does not order them. */
static void leave_section(void)
{
    if (member.in_section) {
        order(STRAND_RELEASE, THROUGH_TASKS);
        order(STRAND_BECOME, member.home);
    }
}

static void enter_section(unsigned number)
{
    if (number)
        order(STRAND_BRANCH, number);
    else if (member.in_section)
        order(STRAND_ACQUIRE, THROUGH_TASKS);
    member.in_section = number;
}

#define SECTION(name) AROUND(name, leave_section(), enter_section((unsigned)result))
SECTION(GOMP_sections_start)
SECTION(GOMP_sections2_start)
SECTION(GOMP_sections_next)

enum { TASK_DEPENDS = 8 };
#define FORK order(STRAND_RELEASE, THROUGH_FORKS)
#define JOIN order(STRAND_ACQUIRE, THROUGH_TASKS)
AROUND(GOMP_task, if (g & TASK_DEPENDS) tasks_depend = true; FORK, )
AROUND(GOMP_taskloop, FORK, JOIN)
AROUND(GOMP_taskloop_ull, FORK, JOIN)
AROUND(GOMP_taskwait, , JOIN)
AROUND(GOMP_taskwait_depend, , JOIN)
AROUND(GOMP_taskgroup_end, , JOIN)

#define LOCKS(name) AROUND(name, , threads_acquire())
#define PAIR(lock, unlock) LOCKS(lock) AROUND(unlock, threads_release(), )
#define AS_BARRIER(name) AROUND(name, threads_release(), threads_acquire())
PAIR(GOMP_critical_start, GOMP_critical_end)
PAIR(GOMP_critical_name_start, GOMP_critical_name_end)
PAIR(GOMP_atomic_start, GOMP_atomic_end)
PAIR(GOMP_ordered_start, GOMP_ordered_end)
PAIR(GOMP_doacross_wait, GOMP_doacross_post)
PAIR(GOMP_doacross_ull_wait, GOMP_doacross_ull_post)
PAIR(omp_set_lock, omp_unset_lock)
PAIR(omp_set_nest_lock, omp_unset_nest_lock)
LOCKS(omp_test_lock)
LOCKS(omp_test_nest_lock)
AS_BARRIER(GOMP_single_copy_start)
AS_BARRIER(GOMP_single_copy_end)
AS_BARRIER(GOMP_workshare_task_reduction_unregister)

static unsigned clock_of(word object)
{
    return THROUGH_OBJECTS +
           (unsigned)(object * UINT64_C(0x9e3779b97f4a7c15) >> 40) % (SHARED_CLOCKS - THROUGH_OBJECTS);
}

struct thread {
    void *(*body)(void *);
    void *data;
    unsigned number;
};

static void end_thread(void *thread)
{
    order(STRAND_RELEASE, clock_of((word)pthread_self()));
    free(thread);
}

static void *run_thread(void *argument)
{
    const struct thread *thread = argument;
    void *result;
    member.frames = 1;
    order(STRAND_BEGIN, thread->number);
    order(STRAND_ACQUIRE, clock_of((word)thread));
    pthread_cleanup_push(end_thread, argument);
    result = thread->body(thread->data);
    pthread_cleanup_pop(true);
    return result;
}

/* mpicc has the linker send the program's own calls of these here. */
EXPORTED __typeof__(pthread_create) __wrap_pthread_create;
int __wrap_pthread_create(pthread_t *id, const pthread_attr_t *options, void *(*body)(void *), void *data)
{
    struct thread *thread = malloc(sizeof *thread);
    if (!thread)
        return EAGAIN;
    *thread = (struct thread){body, data, threads_made++};
    order(STRAND_RELEASE, clock_of((word)thread));
    const int error = pthread_create(id, options, run_thread, thread);
    if (error)
        free(thread);
    return error;
}

/* One that lies in a shared window orders ranks too, as an atomic would. */
#define TAKE(object) (order(STRAND_ACQUIRE, clock_of(object)), NOTE_AS("a lock", object, 1, ACCESS_ACQUIRE))
#define GIVE(object) (NOTE_AS("a lock", object, 1, ACCESS_RELEASE), order(STRAND_RELEASE, clock_of(object)))
#define TAKES(name) PASS_ON(__wrap_##name, name, , TAKE(a))
#define GIVES(name) PASS_ON(__wrap_##name, name, GIVE(a), )
#define WAITS(name, object) PASS_ON(__wrap_##name, name, GIVE(object), TAKE(object))
#define WAYS_TO(prefix, take) \
    TAKES(prefix##take) TAKES(prefix##try##take) TAKES(prefix##timed##take) TAKES(prefix##clock##take)
WAYS_TO(pthread_mutex_, lock)
WAYS_TO(pthread_rwlock_, rdlock)
WAYS_TO(pthread_rwlock_, wrlock)
WAYS_TO(sem_, wait)
TAKES(pthread_spin_lock)
TAKES(pthread_spin_trylock)
PASS_ON(__wrap_pthread_join, pthread_join, , order(STRAND_ACQUIRE, clock_of(a)))
TAKES(mtx_lock)
TAKES(mtx_trylock)
GIVES(mtx_unlock)
WAITS(cnd_wait, b)
GIVES(pthread_mutex_unlock)
GIVES(pthread_rwlock_unlock)
GIVES(pthread_spin_unlock)
GIVES(sem_post)
WAITS(pthread_barrier_wait, a)
WAITS(pthread_cond_wait, b)
WAITS(pthread_cond_timedwait, b)
WAITS(pthread_cond_clockwait, b)

static _Thread_local word once_body;
static void run_once(void)
{
    ((void (*)(void))once_body)();
    threads_release();
}
PASS_ON(__wrap_pthread_once, pthread_once, once_body = b; b = (word)run_once, threads_acquire())
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
