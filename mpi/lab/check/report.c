/* Names source lines, and hands each finding to mpiexec. Under another launcher it prints them. */
#include "mpi/lab/check/check.h"
#include "runtime/launcher.h"
#include "runtime/libdw.h"

enum { EXIT_FOUND_ERRORS = 66, TEXT_MOST = 4096, WHERE_MOST = 1024 };

struct site_list {
    uint32_t count;
    struct site **sites;
};

static struct site_list *sites_of; /* by world rank */
static void *own_sites, *reported;
static unsigned errors;
static pid_t reporter;

static void locate(const void *caller, char where[WHERE_MOST])
{
    static void *libdw;
    static Dwfl_Callbacks callbacks;
    static Dwfl *session;
    if (!session) {
        if (!(libdw = dlopen("libdw.so.1", RTLD_NOW)))
            runtime_fatal("--check needs libdw: %s", dlerror());
        callbacks = (Dwfl_Callbacks){.find_elf = LIBDW(dwfl_linux_proc_find_elf),
                                     .find_debuginfo = libdw_find_nothing};
        session = LIBDW(dwfl_begin)(&callbacks);
    }
    const Dwarf_Addr address = (uintptr_t)caller - 1; /* within the call, not after it */
    Dwfl_Module *module = LIBDW(dwfl_addrmodule)(session, address);
    if (!module) {
        LIBDW(dwfl_report_begin)(session);
        LIBDW(dwfl_linux_proc_report)(session, getpid());
        LIBDW(dwfl_report_end)(session, NULL, NULL);
        module = LIBDW(dwfl_addrmodule)(session, address);
    }
    int number = 0;
    Dwarf_Addr start = 0;
    const char *file = libdw_line(libdw, module, address, &number);
    if (file) {
        (void)snprintf(where, WHERE_MOST, "%s:%d", file, number);
        return;
    }
    file = module ? LIBDW(dwfl_module_info)(module, NULL, &start, NULL, NULL, NULL, NULL, NULL) : "";
    (void)snprintf(where, WHERE_MOST, "%s+%#zx (compile with -g for the line)", file,
                   (size_t)(address - start));
}

static char *copy_of(const char *text)
{
    const size_t size = strlen(text) + 1;
    return memcpy(runtime_alloc(size, 1), text, size);
}

static struct site *site_add(int rank, uint32_t number, const char *what, const char *where)
{
    struct site_list *list = &sites_of[rank];
    if (number >= list->count) {
        list->sites = runtime_realloc(list->sites, 2 * (size_t)number + 1, sizeof(void *));
        list->count = 2 * number + 1;
    }
    struct site *site = list->sites[number] = runtime_alloc(1, sizeof *site);
    *site = (struct site){.what = what, .rank = rank, .number = number, .where = copy_of(where)};
    return site;
}

static int compare_sites(const void *left, const void *right)
{
    const struct site *a = left, *b = right;
    return a->caller == b->caller && a->what == b->what ? 0 : memcmp(a, b, offsetof(struct site, rank));
}

struct site *site_at(const void *caller, const char *what)
{
    static uint32_t sites;
    static struct site *last;
    if (last && last->caller == caller && last->what == what)
        return last;
    struct site **known = tfind(&(struct site){.caller = caller, .what = what}, &own_sites, compare_sites);
    if (known)
        return last = *known;
    char where[WHERE_MOST];
    locate(caller, where);
    struct site *site = site_add(runtime_job.rank, sites++, what, where);
    site->caller = caller;
    site->told = runtime_alloc((size_t)runtime_job.size, 1);
    site->told[runtime_job.rank] = true;
    check_remember(&own_sites, site, compare_sites);
    return site;
}

uint32_t site_tell(const struct site *site, int peer)
{
    if (!site->told[peer]) {
        char text[TEXT_MOST];
        const int length = snprintf(text, sizeof text, "%s%c%s", site->what, 0, site->where);
        am_send(peer, AM_CHECK_SITE, &site->number, sizeof site->number, text, (size_t)length + 1);
        site->told[peer] = true;
    }
    return site->number;
}

void site_on_name(int peer, const void *message, size_t size UNUSED)
{
    const uint32_t *number = message;
    const char *what = (const char *)(number + 1);
    site_add(peer, *number, copy_of(what), what + strlen(what) + 1);
}

const struct site *site_of(int peer, uint32_t number)
{
    return sites_of[peer].sites[number];
}

const char *report_window(const struct window *win)
{
    static char text[WHERE_MOST + 2 * MPI_MAX_OBJECT_NAME];
    char name[MPI_MAX_OBJECT_NAME];
    for (size_t i = 0; i < sizeof name; i++) /* a name stays text on the user's terminal */
        name[i] = (char)(win->name[i] && (unsigned char)win->name[i] < ' ' ? '?' : win->name[i]);
    (void)snprintf(text, sizeof text, "%s%s%s made at %s", *name ? "window \"" : "the window", name,
                   *name ? "\"" : "", win->lab->check->made_at->where);
    return text;
}

/* The key's first line is the kind. The text starts with the severity. */
static void send_report(const char *key, const char *text)
{
    int (*const compare)(const void *, const void *) = (int (*)(const void *, const void *))strcmp;
    char question[3 * TEXT_MOST], answer[1];
    if (tfind(key, &reported, compare))
        return;
    check_remember(&reported, copy_of(key), compare);
    const int length = snprintf(question, sizeof question, LAUNCHER_FINDING "%c%s%c%s", 0, key, 0, text);
    if (runtime_ask(question, (size_t)length + 1, answer, sizeof answer))
        return;
    errors += *text == 'e';
    (void)fprintf(stderr, "oriel check: %s\n", text);
}

void report(const char *severity, const char *kind, const struct site *first, const struct site *second,
            const char *format, ...)
{
    char key[TEXT_MOST], text[TEXT_MOST];
    const char *one = first->where, *other = second ? second->where : "";
    const bool in_order = strcmp(one, other) < 0;
    (void)snprintf(key, sizeof key, "%s\n%s %s", kind, in_order ? one : other, in_order ? other : one);
    const size_t used = (size_t)snprintf(text, sizeof text, "%s: %s", severity, kind);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text + used, sizeof text - used, format, arguments);
    va_end(arguments);
    send_report(key, text);
}

static void report_window_left(const struct window *win)
{
    const struct check_window *check = win->lab->check;
    if (!check)
        return;
    if (win->started || win->posted || win->locks || win->lock_all || (win->fenced && win->used))
        report("error", "epoch left open", check->opened_at, NULL,
               " on %s" AT "\n  fix: close the epoch before MPI_Finalize", report_window(win),
               SITE(check->opened_at));
    report("error", "window not freed", check->made_at, NULL,
           ": %s" AT "\n  fix: call MPI_Win_free before MPI_Finalize", report_window(win),
           SITE(check->made_at));
}

static void report_unfreed(const char *severity, size_t count, const char *what, const char *remedy)
{
    char text[TEXT_MOST], key[64];
    (void)snprintf(key, sizeof key, "%s %.*s", what, (int)strcspn(remedy, "\n"), remedy);
    (void)snprintf(text, sizeof text, "%s: rank %d ends with %zu %s%s %s", severity, runtime_job.rank, count,
                   what, count == 1 ? "" : "s", remedy);
    if (count)
        send_report(key, text);
}

void report_leaks(void)
{
    static const char *const nouns[HANDLE_KINDS] = {
        [HANDLE_COMM] = "communicator",      [HANDLE_GROUP] = "group",
        [HANDLE_MESSAGE] = "probed message", [HANDLE_INFO] = "info object",
        [HANDLE_DATATYPE] = "datatype",      [HANDLE_ERRHANDLER] = "error handler",
        [HANDLE_OP] = "operation",           [HANDLE_REQUEST] = "persistent request"};
    size_t unfreed[HANDLE_KINDS] = {0}, active = 0;
    for (int slot = HANDLE_FIRST_USER_SLOT; slot <= (int)handle_mask; slot++) {
        const void *handle = handle_from_int(slot);
        for (enum handle_kind kind = HANDLE_COMM; kind < HANDLE_KINDS; kind++) {
            const void *object = handle_lookup(handle, kind);
            if (!object || handle == request_completed)
                continue;
            if (kind == HANDLE_WIN)
                report_window_left(object);
            else if (kind == HANDLE_REQUEST && ((const struct request *)object)->state != REQUEST_INACTIVE)
                active++;
            else if (kind != HANDLE_DATATYPE || !((const struct datatype *)object)->predefined)
                unfreed[kind]++;
        }
    }
    report_unfreed("error", active, "request",
                   "left open\n  fix: complete each with MPI_Wait before MPI_Finalize");
    for (size_t kind = 0; kind < HANDLE_KINDS; kind++)
        if (nouns[kind])
            report_unfreed("warning", unfreed[kind], nouns[kind], "not freed");
}

static void fail_if_errors(int status, void *unused UNUSED)
{
    if (!errors || getpid() != reporter)
        return;
    (void)fprintf(stderr, "oriel check: %u error%s\n", errors, errors == 1 ? "" : "s");
    (void)fflush(NULL);
    _exit(status ? status : EXIT_FOUND_ERRORS);
}

void report_start(void)
{
    if (sites_of)
        return;
    sites_of = runtime_alloc((size_t)runtime_job.size, sizeof *sites_of);
    reporter = getpid();
    if (on_exit(fail_if_errors, NULL) != 0)
        runtime_fatal("no exit handler can be registered");
}
