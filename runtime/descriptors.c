/* Neither PMIx nor libfabric can be asked for this, so it goes by what is open before and after. */
#include "runtime/descriptors.h"

#include "runtime/runtime.h"

/* Each new descriptor takes the lowest free number, so after this many closed ones none of ours follows. */
enum { LONGEST_GAP = 64 };

static unsigned stand_ins; /* a bit for each that is to be closed again */
static unsigned depth;

int descriptors_next_inherited(int descriptor)
{
    for (int gap = 0; gap < LONGEST_GAP;) {
        const int flags = fcntl(++descriptor, F_GETFD);
        if (flags == 0)
            return descriptor;
        gap = flags < 0 ? gap + 1 : 0;
    }
    return -1;
}

int descriptors_lift(int descriptor)
{
    if (descriptor < 0 || descriptor > STDERR_FILENO)
        return descriptor;
    const int lifted = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(descriptor);
    return lifted;
}

int *descriptors_guard(void)
{
    depth++;
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (fcntl(descriptor, F_GETFD) < 0 && open("/dev/null", O_PATH | O_CLOEXEC) == descriptor)
            stand_ins |= 1U << descriptor;
    int *inherited = NULL, descriptor = STDERR_FILENO;
    for (size_t count = 0; descriptor >= 0; count++) {
        inherited = runtime_realloc(inherited, count + 1, sizeof *inherited);
        descriptor = inherited[count] = descriptors_next_inherited(descriptor);
    }
    return inherited;
}

void descriptors_settle(int *guard, bool more_will_open)
{
    const int *before = guard;
    for (int descriptor = STDERR_FILENO; (descriptor = descriptors_next_inherited(descriptor)) >= 0;) {
        while (*before >= 0 && *before < descriptor)
            before++;
        if (*before != descriptor)
            fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    }
    free(guard);
    depth--;
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        if (depth == 0 && !more_will_open && stand_ins >> descriptor & 1)
            close(descriptor);
    if (depth == 0 || more_will_open)
        stand_ins = 0;
}
