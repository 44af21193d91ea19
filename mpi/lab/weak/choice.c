/* Weak mode's choices. Each place in the program draws from its own sequence, so a loop that polls for a
 * varying time disturbs no other place's, and has its own allowance of pauses, so a long set-up uses up none.
 */

#include "mpi/lab/weak/weak.h"
#include "mpi/p2p/protocol.h"

enum {
    MOST_SITES = 256, /* further places share the last */
    /* Under every fourth seed half of the operations go at once, or some allowed outcomes would never show.
     */
    HASTY_SEEDS = 4,
    SHORT_PAUSE_NS = 3000000, /* at most */
    FREE_TURNS = 4,           /* of each kind at a site. Then they thin out, so a long run stays quick */
};

struct weak_site {
    const void *caller;
    enum link_action action;
    uint64_t choices, turns[TURN_KINDS];
};

static struct weak_site sites[MOST_SITES];
static uint64_t seed;

bool weak_start(void)
{
    seed = (uint64_t)setting_number(SETTING_WEAK, LONG_MAX);
    return p2p_unbuffered = setting_text(SETTING_WEAK);
}

/* Sites are numbered as they first appear, since their addresses differ from run to run. */
struct weak_site *choice_site(enum link_action action)
{
    struct weak_site *site = sites;
    while (site < sites + MOST_SITES - 1 && site->action &&
           (site->caller != lab_caller() || site->action != action))
        site++;
    site->caller = lab_caller();
    site->action = action;
    return site;
}

uint64_t choice_next(struct weak_site *site)
{
    const uint64_t inputs[] = {seed, (uint64_t)runtime_job.rank, (uint64_t)(site - sites), site->choices++};
    uint64_t value = 0;
    for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++) {
        value = (value + inputs[i] + 1) * UINT64_C(0x9e3779b97f4a7c15);
        value = (value ^ value >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
        value ^= value >> 32;
    }
    return value;
}

bool choice_is_hasty(uint64_t choice)
{
    return seed % HASTY_SEEDS == 0 && choice & 1;
}

bool choice_is_due(struct weak_site *site, enum choice_turn kind)
{
    const uint64_t turns = ++site->turns[kind];
    return turns <= FREE_TURNS || !(turns & (turns - 1));
}

void choice_wait(uint64_t choice, bool overtaken)
{
    const uint64_t end = runtime_now() + (overtaken ? LONG_PAUSE_NS : choice % SHORT_PAUSE_NS);
    PROGRESS_UNTIL(runtime_now() >= end);
}
