/* libdw is loaded on first use, so that a job's start does not pay for it. */
#include "tools/mpiexec/source.h"

#include "runtime/libdw.h"
#include "tools/mpiexec/support.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct source {
    Dwfl *session;
    pid_t pid;
    bool attached;
};

struct walk {
    uint64_t *addresses;
    int count, most;
};

static void *libdw;
static Dwfl_Callbacks callbacks;

static void load(void)
{
    libdw = dlopen("libdw.so.1", RTLD_NOW);
    if (libdw)
        callbacks = (Dwfl_Callbacks){.find_elf = LIBDW(dwfl_linux_proc_find_elf),
                                     .find_debuginfo = libdw_find_nothing};
}

struct source *source_open(pid_t pid)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!libdw)
        return NULL;
    struct source *source = allocate(1, sizeof *source);
    *source = (struct source){checked(LIBDW(dwfl_begin)(&callbacks)), pid, false};
    if (!LIBDW(dwfl_linux_proc_report)(source->session, pid) &&
        !LIBDW(dwfl_report_end)(source->session, NULL, NULL))
        return source;
    source_close(source);
    return NULL;
}

void source_close(struct source *source)
{
    if (source)
        LIBDW(dwfl_end)(source->session);
    free(source);
}

struct place source_find(struct source *source, uint64_t address)
{
    struct place place = {.object = "", .offset = address};
    Dwfl_Module *module = source ? LIBDW(dwfl_addrmodule)(source->session, address) : NULL;
    if (!module)
        return place;
    Dwarf_Addr start;
    place.object = basename(LIBDW(dwfl_module_info)(module, NULL, &start, NULL, NULL, NULL, NULL, NULL));
    place.offset -= start;
    place.function = LIBDW(dwfl_module_addrname)(module, address);
    place.file = libdw_line(libdw, module, address, &place.line);
    return place;
}

char *source_where(struct place place)
{
    if (place.file)
        return text_format("%s:%d", place.file, place.line);
    return text_format("%s%s%#llx", place.object, *place.object ? "+" : "", (unsigned long long)place.offset);
}

/* A return address lies after its call, perhaps on the next line. */
static int on_frame(Dwfl_Frame *frame, void *context)
{
    struct walk *walk = context;
    Dwarf_Addr address;
    bool exact;
    if (walk->count == walk->most || !LIBDW(dwfl_frame_pc)(frame, &address, &exact))
        return DWARF_CB_ABORT;
    walk->addresses[walk->count++] = address - !exact;
    return DWARF_CB_OK;
}

int source_unwind(struct source *source, pid_t thread, uint64_t *addresses, int most)
{
    struct walk walk = {.most = most};
    walk.addresses = addresses;
    source->attached =
        source->attached || !LIBDW(dwfl_linux_proc_attach)(source->session, source->pid, false);
    if (source->attached)
        LIBDW(dwfl_getthread_frames)(source->session, thread, on_frame, &walk);
    return walk.count;
}
