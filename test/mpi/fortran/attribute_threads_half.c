/* The threads of attribute_threads.f90. OpenMP's would be strangers to ThreadSanitizer. */
#include <pthread.h>
#include <stdint.h>

void work(int thread);

static void *run(void *thread)
{
    work((int)(intptr_t)thread);
    return NULL;
}

void c_runs_threads(void)
{
    pthread_t threads[3];
    for (intptr_t i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, run, (void *)(i + 1));
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}
