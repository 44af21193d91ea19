/* The way of an error from its cause to a handler, and the handlers themselves.
 *
 * A call returns its error's class as the code, since many programs compare the two. The cause is kept beside
 * it, the latest one of each class, for MPI_Error_string. */
#include "mpi/core/error.h"

#include "mpi/core/error_code.h"
#include "mpi/core/hooks.h"

struct errhandler {
    size_t references;
    size_t user_references;        /* the handle is live while it has any reference at all */
    enum handle_kind kind;         /* of the objects that it is for */
    errhandler_function *function; /* NULL in the predefined ones */
    MPI_Errhandler handle;
};

struct cause {
    int code;
    const char *call; /* NULL until it is raised */
    char words[240];
};

THREAD_LOCAL struct api_call api_call;
const struct hooks *hooks;
const struct steering *steering;
_Atomic enum world_state world_state;

static THREAD_LOCAL struct cause cause;
static THREAD_LOCAL struct error_owner redirected;
static struct cause latest_causes[ERROR_CLASSES];

static struct errhandler predefined[] = {
    {.handle = MPI_ERRORS_ARE_FATAL}, {.handle = MPI_ERRORS_ABORT}, {.handle = MPI_ERRORS_RETURN}};

__attribute__((constructor)) static void define_predefined(void)
{
    for (size_t i = 0; i < COUNT_OF(predefined); i++)
        handle_define(predefined[i].handle, HANDLE_ERRHANDLER, &predefined[i]);
    /* Its handler is the default of files, and takes the errors of I/O that have no file. */
    static struct error_owner no_file = {HANDLE_FILE, MPI_FILE_NULL, &predefined[2]};
    handle_define(MPI_FILE_NULL, HANDLE_FILE, &no_file);
}

static struct errhandler *retain(struct errhandler *handler)
{
    if (handler && handler->function)
        handler->references++;
    return handler;
}

static void release(struct errhandler *handler)
{
    if (handler && handler->function && --handler->references == 0) {
        handle_destroy(handler->handle);
        free(handler);
    }
}

void error_owner_start(struct error_owner *owner, enum handle_kind kind, void *handle,
                       const struct error_owner *parent)
{
    *owner = (struct error_owner){kind, handle, parent ? retain(parent->handler) : NULL};
}

void error_owner_finish(struct error_owner *owner)
{
    release(owner->handler);
    *owner = (struct error_owner){0};
}

void error_describe(int class, const char *format, ...)
{
    struct cause next = {.code = class};
    FORMAT_INTO(next.words, format);
    cause = next;
}

const char *error_cause(void)
{
    return cause.words;
}

void error_redirect(const struct error_owner *owner)
{
    if (!owner)
        return;
    error_owner_finish(&redirected);
    error_owner_start(&redirected, owner->kind, owner->handle, owner);
}

static const struct handle_description {
    int class;
    const char *noun, *null_name;
    const void *null;
} descriptions[] = {
#define DESCRIBE(KIND, class, noun) [HANDLE_##KIND] = {class, noun, "MPI_" #KIND "_NULL", MPI_##KIND##_NULL}
    DESCRIBE(COMM, MPI_ERR_COMM, "communicator"),  DESCRIBE(GROUP, MPI_ERR_GROUP, "group"),
    DESCRIBE(WIN, MPI_ERR_WIN, "window"),          DESCRIBE(FILE, MPI_ERR_FILE, "file"),
    DESCRIBE(SESSION, MPI_ERR_SESSION, "session"), DESCRIBE(MESSAGE, MPI_ERR_REQUEST, "message"),
    DESCRIBE(INFO, MPI_ERR_INFO, "info object"),   DESCRIBE(ERRHANDLER, MPI_ERR_ERRHANDLER, "error handler"),
    DESCRIBE(REQUEST, MPI_ERR_REQUEST, "request"), DESCRIBE(DATATYPE, MPI_ERR_TYPE, "datatype"),
    DESCRIBE(OP, MPI_ERR_OP, "operation"),
};

int error_bad_handle(enum handle_kind kind, const void *handle)
{
    const struct handle_description *it = &descriptions[kind];
    if (handle == it->null)
        return error_set(it->class, "the %s is %s", it->noun, it->null_name);
    if (kind == HANDLE_COMM && (handle == MPI_COMM_WORLD || handle == MPI_COMM_SELF))
        return error_set(it->class, "%s does not exist %s",
                         handle == MPI_COMM_WORLD ? "MPI_COMM_WORLD" : "MPI_COMM_SELF",
                         world_state == WORLD_UNSTARTED ? "before MPI_Init" : "after MPI_Finalize");
    return error_set(it->class, "the handle %p names no %s: it was freed, or never was one%s", handle,
                     it->noun, world_state == WORLD_FINISHED ? "; MPI_Finalize has been called" : "");
}

/* Programs from before MPI-4.0 expect MPI_COMM_WORLD's handler here, so it serves until MPI_COMM_SELF has
 * been given one. */
static const struct error_owner *default_owner(void)
{
    const struct error_owner *self = handle_lookup(MPI_COMM_SELF, HANDLE_COMM);
    return self && self->handler ? self : handle_lookup(MPI_COMM_WORLD, HANDLE_COMM);
}

static _Noreturn void end_job(const char *call, int code, const char *words)
{
    const char *text = error_text_of(code);
    const int status = code > 0 && code < ERROR_CLASSES ? code : 1;
    const char *where = hooks ? hooks->call_failed() : NULL, *colon = *words ? ": " : "";
    const char *at = where ? ", at " : "", *place = where ? where : "";
    if (text && *text)
        runtime_abort(status, "%s: %s%s%s%s%s", call, text, colon, words, at, place);
    runtime_abort(status, "%s: error code %d%s%s%s%s", call, code, colon, words, at, place);
}

/* Returns the code, which a user's handler may have changed. */
static int run_handler(const struct error_owner *owner, const char *call, int code, const char *words)
{
    const struct errhandler *handler = owner ? owner->handler : NULL;
    if (handler && handler->handle == MPI_ERRORS_RETURN)
        return code;
    if (!handler || !handler->function)
        end_job(call, code, words);

    /* The four types of handler differ only in the type of the handle. */
    MPI_Comm_errhandler_function *function = (MPI_Comm_errhandler_function *)handler->function;
    MPI_Comm handle = owner->handle;
    WITHOUT_LOCK(function(&handle, &code));
    return code;
}

int error_raise(enum handle_kind kind, const void *handle, const char *call, int code)
{
    LOCK_THIS_BLOCK();
    if (cause.code != code || cause.call)
        cause = (struct cause){.code = code};
    cause.call = call;
    if (code > 0 && code < ERROR_CLASSES)
        latest_causes[code] = cause;

    struct error_owner copy = redirected;
    redirected = (struct error_owner){0};
    const struct error_owner *owner = copy.kind ? &copy : handle_lookup(handle, kind);
    if (!owner && kind == HANDLE_FILE)
        owner = handle_lookup(MPI_FILE_NULL, HANDLE_FILE);
    if (!owner || owner->handle == MPI_COMM_SELF) {
        /* A call on MPI_COMM_SELF cannot be told from one that has no object. */
        const struct error_owner *fallback = default_owner();
        owner = fallback ? fallback : owner;
    }
    code = run_handler(owner, call, code, cause.words);
    error_owner_finish(&copy);
    return code;
}

API_BODY(Error_string, ON_SELF, (int code, char *string, int *resultlen), (code, string, resultlen))
{
    REQUIRE(string);
    REQUIRE(resultlen);
    const char *text = error_text_of(code);
    if (!text)
        return error_set(MPI_ERR_ARG, "%d is not an error code", code);
    const struct cause *latest = NULL;
    if (code < ERROR_CLASSES)
        latest = cause.code == code && cause.call ? &cause : &latest_causes[code];
    if (latest && latest->call && *latest->words)
        (void)snprintf(string, MPI_MAX_ERROR_STRING, "%s, most recently in %s: %s", text, latest->call,
                       latest->words);
    else
        (void)snprintf(string, MPI_MAX_ERROR_STRING, "%s", text);
    *resultlen = (int)strlen(string);
    return MPI_SUCCESS;
}

int errhandler_create(enum handle_kind kind, errhandler_function *function, MPI_Errhandler *errhandler)
{
    REQUIRE(function);
    REQUIRE(errhandler);
    struct errhandler *handler = runtime_alloc(1, sizeof *handler);
    *handler = (struct errhandler){1, 1, kind, function, handle_create(HANDLE_ERRHANDLER, handler)};
    *errhandler = handler->handle;
    return MPI_SUCCESS;
}

int error_owner_set(struct error_owner *owner, MPI_Errhandler errhandler)
{
    struct errhandler *handler = REQUIRE_HANDLE(errhandler, HANDLE_ERRHANDLER);
    if (handler->function && handler->kind != owner->kind)
        return error_set(MPI_ERR_ERRHANDLER, "the error handler was made for a %s, not a %s",
                         descriptions[handler->kind].noun, descriptions[owner->kind].noun);
    struct errhandler *old = owner->handler;
    owner->handler = retain(handler);
    release(old);
    return MPI_SUCCESS;
}

int errhandler_set(enum handle_kind kind, const void *object, MPI_Errhandler errhandler)
{
    return error_owner_set(REQUIRE_HANDLE(object, kind), errhandler);
}

int errhandler_get(enum handle_kind kind, const void *object, MPI_Errhandler *errhandler)
{
    struct error_owner *owner = REQUIRE_HANDLE(object, kind);
    REQUIRE(errhandler);
    struct errhandler *handler = owner->handler ? retain(owner->handler) : &predefined[0];
    handler->user_references++;
    *errhandler = handler->handle;
    return MPI_SUCCESS;
}

int errhandler_call(enum handle_kind kind, const void *object, int code)
{
    struct error_owner *owner = REQUIRE_HANDLE(object, kind);
    run_handler(owner, api_call.name, code, "the program raised it");
    return MPI_SUCCESS;
}

API_BODY(Errhandler_free, ON_SELF, (MPI_Errhandler * errhandler), (errhandler))
{
    REQUIRE(errhandler);
    struct errhandler *handler = handle_lookup(*errhandler, HANDLE_ERRHANDLER);
    if (!handler || (handler->function && handler->user_references == 0))
        return error_bad_handle(HANDLE_ERRHANDLER, *errhandler);
    handler->user_references--;
    release(handler);
    *errhandler = MPI_ERRHANDLER_NULL;
    return MPI_SUCCESS;
}
