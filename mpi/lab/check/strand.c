/* A rank's strands, and the order between them that liboriel_check reports. */
#include "mpi/lab/check/check.h"
#include "mpi/lab/instrument/private.h"

enum { STRANDS_MOST = 8 };

THREAD_LOCAL size_t strand_index;
static struct strand strands[STRANDS_MOST];
static size_t strand_count;
static bool parted, has_own_threads;
static tick *shared_clocks[SHARED_CLOCKS];

/* Every message of the checker carries a whole clock, so a larger job has fewer strands. */
void strands_start(void)
{
    const size_t ranks = (size_t)runtime_job.size;
    strand_count = ranks <= 8 ? STRANDS_MOST : ranks <= 64 ? STRANDS_MOST / 4 : 1;
    clock_width = ranks * strand_count;
    for (size_t i = 0; i < strand_count; i++) {
        strands[i] = (struct strand){(size_t)runtime_job.rank * strand_count + i,
                                     runtime_alloc(clock_width, sizeof(tick))};
        strands[i].clock[strands[i].slot] = 1;
    }
}

struct strand *strand_self(void)
{
    return &strands[parted ? strand_index : 0];
}

static void release(struct strand *strand, tick **into)
{
    clock_join(into, strand->clock);
    strand->clock[strand->slot]++;
}

void strand_pass_through(tick **clock)
{
    if (!parted)
        return;
    clock_join(&strand_self()->clock, *clock);
    release(strand_self(), clock);
}

static void take_step(enum strand_step step, size_t argument)
{
    struct strand *self = strand_self();
    loads_settle();
    switch (step) {
    case STRANDS_PART:
    case STRANDS_MERGE:
        for (size_t i = 1; parted && i < strand_count; i++)
            release(&strands[i], &strands[0].clock);
        parted = step == STRANDS_PART || has_own_threads;
        strand_index = 0;
        break;
    case STRAND_BEGIN: /* from the top too, and never the first */
        strand_index = strand_count > 1 ? strand_count - 1 - argument % (strand_count - 1) : 0;
        parted = has_own_threads = true;
        break;
    case STRAND_BECOME:
        strand_index = argument % strand_count;
        break;
    case STRAND_BRANCH: /* from the top, where the fewest threads are */
        strand_index = strand_count - 1 - (argument - 1) % strand_count;
        release(self, &strand_self()->clock);
        break;
    case STRAND_RELEASE:
        release(self, &shared_clocks[argument]);
        break;
    case STRAND_ACQUIRE:
        clock_join(&self->clock, shared_clocks[argument]);
    }
}

void oriel_private_order(enum strand_step step, unsigned argument)
{
    if (progress_depth)
        return;
    LOCK_THIS_BLOCK();
    if (check_is_on)
        take_step(step, argument);
}
