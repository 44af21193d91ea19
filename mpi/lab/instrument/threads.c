/* Tells the checker how the threads of an OpenMP team are ordered. These functions stand before GCC's
 * runtime, which has no tool interface, and pass each call on.
 *
 * Order passes through a few clocks that the whole process shares. That is coarse, so it can hide a race but
 * raises no false alarm. For the same reason all threads outside the one outermost team are one strand. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "mpi/lab/instrument/threads.h"

static atomic_bool team_is_on, tasks_depend;
static _Thread_local struct member {
    unsigned home; /* its strand, but for a section */
    unsigned barriers;
    unsigned frames; /* of the program's, since the runtime last had control */
    bool in_section, has_polled;
} member __attribute__((tls_model("initial-exec")));

static void order(enum strand_step step, unsigned argument)
{
    if (team_is_on)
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
    threads_acquire(); /* in case an MPI call comes next, which has no hook */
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

/* Every argument of these functions is an integer or a pointer, so one signature passes them all on. */
typedef uintptr_t word;
#define PARAMETERS word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k
typedef word runtime_function(PARAMETERS);

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
#define AROUND(name, before, after)                                \
    EXPORTED runtime_function name;                                \
    word name(PARAMETERS)                                          \
    {                                                              \
        static runtime_function *_Atomic real;                     \
        if (!real)                                                 \
            real = (runtime_function *)dlsym(RTLD_NEXT, #name);    \
        before;                                                    \
        const unsigned frames = member.frames;                     \
        member.frames = 0;                                         \
        const word result = real(a, b, c, d, e, f, g, h, i, j, k); \
        member.frames = frames;                                    \
        after;                                                     \
        return result;                                             \
    }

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
PARALLEL(_loop_dynamic)
PARALLEL(_loop_guided)
PARALLEL(_loop_runtime)
PARALLEL(_loop_nonmonotonic_dynamic)
PARALLEL(_loop_nonmonotonic_guided)
PARALLEL(_loop_nonmonotonic_runtime)
PARALLEL(_loop_maybe_nonmonotonic_runtime)

/* Barriers take turns with two clocks, since a thread may reach the next before another has left the last. */
#define BARRIER(name)                                                                  \
    AROUND(name, const unsigned clock = THROUGH_EVEN_BARRIERS + member.barriers++ % 2; \
           order(STRAND_RELEASE, clock),                                               \
           (order(STRAND_ACQUIRE, clock), order(STRAND_ACQUIRE, THROUGH_TASKS)))
BARRIER(GOMP_barrier)
BARRIER(GOMP_barrier_cancel)
BARRIER(GOMP_loop_end)
BARRIER(GOMP_loop_end_cancel)
BARRIER(GOMP_sections_end)
BARRIER(GOMP_sections_end_cancel)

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
#define UNLOCKS(name) AROUND(name, threads_release(), )
#define AS_BARRIER(name) AROUND(name, threads_release(), threads_acquire())
LOCKS(GOMP_critical_start)
LOCKS(GOMP_critical_name_start)
LOCKS(GOMP_atomic_start)
LOCKS(GOMP_ordered_start)
LOCKS(GOMP_doacross_wait)
LOCKS(GOMP_doacross_ull_wait)
LOCKS(omp_set_lock)
LOCKS(omp_test_lock)
LOCKS(omp_set_nest_lock)
LOCKS(omp_test_nest_lock)
UNLOCKS(GOMP_critical_end)
UNLOCKS(GOMP_critical_name_end)
UNLOCKS(GOMP_atomic_end)
UNLOCKS(GOMP_ordered_end)
UNLOCKS(GOMP_doacross_post)
UNLOCKS(GOMP_doacross_ull_post)
UNLOCKS(omp_unset_lock)
UNLOCKS(omp_unset_nest_lock)
AS_BARRIER(GOMP_single_copy_start)
AS_BARRIER(GOMP_single_copy_end)
AS_BARRIER(GOMP_workshare_task_reduction_unregister)

/* mpicc has the linker send the program's own calls of these here. */
#define WRAPPED(name, parameters, arguments) \
    EXPORTED int __wrap_##name parameters;   \
    int __wrap_##name parameters             \
    {                                        \
        threads_release();                   \
        const int result = name arguments;   \
        threads_acquire();                   \
        return result;                       \
    }
WRAPPED(pthread_mutex_lock, (pthread_mutex_t * mutex), (mutex))
WRAPPED(pthread_mutex_trylock, (pthread_mutex_t * mutex), (mutex))
WRAPPED(pthread_mutex_unlock, (pthread_mutex_t * mutex), (mutex))
WRAPPED(pthread_cond_wait, (pthread_cond_t * condition, pthread_mutex_t *mutex), (condition, mutex))
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
