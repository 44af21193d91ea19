/* oriel-explore: lists a program's outcomes, by sampling weak mode or by searching through all choices. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "mpi/rma/rma.h"
#include "tools/explore/loop.h"
#include "tools/explore/options.h"
#include "tools/explore/outcome.h"
#include "tools/explore/search.h"

static void draw_progress(size_t runs)
{
    static const char bar[] = "##############################";
    if (!isatty(STDERR_FILENO))
        return;
    if (options.all)
        (void)fprintf(stderr, "\r%zu runs", runs);
    else
        (void)fprintf(stderr, "\r[%-30.*s] %zu of %ld seeds",
                      (int)((sizeof bar - 1) * runs / (size_t)options.seeds), bar, runs, options.seeds);
    (void)fprintf(stderr, ", %zu outcomes\033[K", outcome_count());
}

static size_t sample(void)
{
    size_t runs = 0;
    for (; runs < (size_t)options.seeds && !job_interruption; runs++) {
        char example[40];
        const long seed = options.first_seed + (long)runs;
        (void)sprintf(example, "seed %ld", seed);
        draw_progress(runs);
        job_start(seed, true);
        const struct job_result result = job_finish();
        if (job_interruption)
            break;
        outcome_add(&result, NULL, EVERY_RANK, example);
    }
    return runs;
}

static void print_summary(size_t runs, const char *gap)
{
    if (isatty(STDERR_FILENO))
        (void)fputs("\r\033[K", stderr);
    printf("%zu outcome%s in %zu run%s\n", outcome_count(), outcome_count() == 1 ? "" : "s", runs,
           runs == 1 ? "" : "s");
    if (!options.all)
        return;
    if (gap)
        printf("The search is incomplete: %s.\n", gap);
    else
        puts("The search is complete.");
    if (loops_were_cut)
        printf("A loop that went round %ld times without effect was taken to be polling (--polls).\n",
               options.polls);
    if (!history_presumes)
        printf("After %ld runs, plain loads were taken not to race with RMA (--load-runs).\n",
               options.load_runs);
}

int main(int argc, char **argv)
{
    const char *gap = NULL;
    size_t runs = 0;
    options_read(argc, argv);
    rma_start(); /* for its loops over elements */
    if (options.replay)
        search_replay(options.replay);
    else if (options.all)
        gap = search_all(&runs, draw_progress);
    else
        runs = sample();
    if (!options.replay)
        print_summary(runs, gap);
    outcome_print(!options.all, options.replay);
    if (fflush(stdout)) {
        perror("oriel-explore: cannot write");
        return EXIT_FAILURE;
    }
    return job_interruption ? JOB_SIGNALLED + job_interruption : gap ? EXIT_INCOMPLETE : EXIT_SUCCESS;
}
