/* Words the failures, and runs a thread that ends the job when this rank has got no further for too long. */
#include "tools/info/selftest/parts.h"

#include <err.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { TICKS_PER_SECOND = 10, REPORTS_MOST = 3, TEXT_SIZE = 512, START_SECONDS = 50 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct scene {
    const char *check, *memory;
    enum stance stance;
    int origin, target;
    int ticks; /* counted, so that the time for which the job was suspended is not */
} scene = {.check = "MPI_Init"};
static double patience;
static int reports;
static bool reported; /* in this check */

static void report(int origin, int others, int target, const char *text)
{
    char more[TEXT_SIZE] = "";
    if (others)
        snprintf(more, sizeof more, " and %d other%s", others, others > 1 ? "s" : "");
    fprintf(stderr, "oriel-info: FAILED: %s, %s memory, from rank %d on %s%s to rank %d on %s: %s\n",
            scene.check, scene.memory, origin, layout.hosts[origin], more, target, layout.hosts[target],
            text);
}

static void report_hang(int seconds)
{
    char text[TEXT_SIZE] = "";
    if (scene.stance == ACTING || scene.stance == AWAITING_PEER) {
        snprintf(text, sizeof text, "it hangs; rank %d has waited %d s for %s", layout.rank, seconds,
                 scene.stance == ACTING ? "its operations" : "word from the other");
        report(scene.origin, 0, scene.target, text);
    } else {
        gethostname(text, sizeof text - 1);
        fprintf(stderr, "oriel-info: FAILED: %s: it hangs; a rank on %s has waited %d s for the others\n",
                scene.check, text, seconds);
    }
}

static void *keep_watch(void *unused)
{
    static const double times[] = {
        [STARTING] = 1, [ACTING] = 1, [AWAITING_PEER] = 1.25, [AWAITING_ALL] = 1.5};
    for (;;) {
        usleep(1000000 / TICKS_PER_SECOND);
        pthread_mutex_lock(&mutex);
        const double seconds = (double)++scene.ticks / TICKS_PER_SECOND;
        if (seconds > patience * times[scene.stance] &&
            (scene.stance != STARTING || seconds > START_SECONDS)) {
            report_hang((int)seconds);
            MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE); /* which Oriel allows from any thread at any time */
        }
        pthread_mutex_unlock(&mutex);
    }
    return unused;
}

void watch_start(double seconds)
{
    patience = seconds;
    pthread_t thread;
    if (pthread_create(&thread, NULL, keep_watch, NULL) || pthread_detach(thread))
        errx(EXIT_FAILURE, "cannot start a thread");
}

void watch_check(const char *check, const char *memory)
{
    pthread_mutex_lock(&mutex);
    scene = (struct scene){.check = check, .memory = memory, .stance = AWAITING_ALL};
    reported = false;
    pthread_mutex_unlock(&mutex);
}

void watch_all(const char *step)
{
    watch_check(step, NULL);
}

void watch_pair(enum stance stance, int origin, int target)
{
    pthread_mutex_lock(&mutex);
    scene = (struct scene){scene.check, scene.memory, stance, origin, target, 0};
    pthread_mutex_unlock(&mutex);
}

/* At once, since what has failed may be the way to rank 0. */
void watch_fail(int origin, int others, int target, const char *format, ...)
{
    if (reported || reports == REPORTS_MOST)
        return;
    reported = true;
    reports++;
    char text[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    report(origin, others, target, text);
}

bool watch_has_failed(void)
{
    return reports;
}
