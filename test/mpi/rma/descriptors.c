/* A rank whose descriptors 0 to 2 are closed can print without harm, and a program that it runs inherits none
 * of Oriel's, PMIx's or libfabric's. */
/* ranks: 1 3 */
/* beyond the standard */
#include "window.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { MOST = 256, BYTES = 4096 };

static bool is_inherited(int descriptor)
{
    return fcntl(descriptor, F_GETFD) == 0;
}

/* Where two ranks have connected to each other at once, one socket lives for a moment without a message. */
static int find_changed(const bool *before)
{
    int descriptor = 0;
    for (int naps = 0; descriptor < MOST && naps < 1000;) {
        if (is_inherited(descriptor) == before[descriptor]) {
            descriptor++;
        } else {
            MPI_Iprobe(0, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
            nap(10);
            naps++;
        }
    }
    return descriptor;
}

static void meet_everyone(MPI_Win win)
{
    int sent[3] = {0}, received[3];
    MPI_Alltoall(sent, 1, MPI_INT, received, 1, MPI_INT, MPI_COMM_WORLD);
    MPI_Win_fence(0, win);
}

int main(void)
{
    const int errors = dup(STDERR_FILENO);
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        close(descriptor);
    bool before[MOST], harmless = true, closed = true;
    for (int descriptor = 0; descriptor < MOST; descriptor++)
        before[descriptor] = is_inherited(descriptor);

    char *base, text[BYTES] = "text";
    MPI_Win win;
    test_start(MPI_THREAD_SINGLE);
    MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win);
    MPI_File file;
    const char *directory = getenv("TMPDIR");
    char name[4096];
    snprintf(name, sizeof name, "%s/oriel-descriptors-%d", directory ? directory : P_tmpdir, getpid());
    const int opened =
        MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                      MPI_INFO_NULL, &file);
    meet_everyone(win);
    const int changed = find_changed(before);
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++) {
        harmless &= write(descriptor, text, sizeof text) < 0 && errno == EBADF;
        closed &= fcntl(descriptor, F_GETFD) < 0;
    }
    dup2(errors, STDERR_FILENO);
    EXPECT_EQUAL(opened, MPI_SUCCESS);
    MPI_File_close(&file);

    MPI_Comm node = node_of(MPI_COMM_WORLD);
    int on_node;
    MPI_Comm_size(node, &on_node);
    EXPECT(harmless, "a closed descriptor can be written");
    EXPECT(closed || on_node < ranks, "a closed descriptor is open, though no fabric needs it taken");
    EXPECT(changed == MOST, "exec would not treat descriptor %d as it did before MPI_Init", changed);
    meet_everyone(win);
    MPI_Win_free(&win);
    MPI_Comm_free(&node);
    return test_finish();
}
