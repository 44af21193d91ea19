/* The performance variables of MPI_T: sessions, and their handles on the counters of runtime/counters.h. */

#include "mpi/init/tool.h"
#include "mpi/rma/rma.h"

static const struct tool_entry variables[] = {
#define COUNTER_ENTRY(name, class, meaning) {#name, meaning, MPI_T_PVAR_CLASS_##class},
    COUNTERS(COUNTER_ENTRY)};

/* Its value is the offset, and while it is started the counter as well. */
struct reading {
    MPI_T_pvar_handle handle;
    enum counter counter;
    bool started;
    uint64_t offset;
    LIST_ENTRY(reading) place;
    const struct session *session;
};

LIST_HEAD(session, reading);

enum action { START, STOP, RESET, READ, READ_AND_RESET, WRITE, FREE };

/* The short paths count nothing, so they are closed while a counter of theirs is wanted. */
static void set_started(struct reading *reading, bool started)
{
    if (reading->started == started)
        return;
    const unsigned change = started ? 1 : -1U;
    reading->started = started;
    reading->offset += started ? -counter_value(reading->counter) : counter_value(reading->counter);
    counters.users += change;
    if (reading->counter > COUNTER_MAPPED_BYTES)
        return;
    counters.mapped_users += change;
    rma_review_short_paths();
}

static void act(struct reading *reading, enum action action, void *buffer)
{
    const uint64_t counted = reading->started ? counter_value(reading->counter) : 0;
    unsigned long long *value = buffer;
    if (action == READ || action == READ_AND_RESET)
        *value = reading->offset + counted;
    if (action == RESET || action == READ_AND_RESET || action == WRITE)
        reading->offset = (action == WRITE ? *value : 0) - counted;
    if (action == START || action == STOP || action == FREE)
        set_started(reading, action == START);
    if (action == FREE) {
        LIST_REMOVE(reading, place);
        handle_destroy(reading->handle);
        free(reading);
    }
}

static void act_on_all(struct session *session, enum action action)
{
    for (struct reading *reading = LIST_FIRST(session), *next; reading; reading = next) {
        next = LIST_NEXT(reading, place);
        act(reading, action, NULL);
    }
}

static int use(MPI_T_pvar_session session_handle, MPI_T_pvar_handle handle, enum action action, void *buffer)
{
    struct session *session = handle_lookup(session_handle, HANDLE_PVAR_SESSION);
    struct reading *reading = handle_lookup(handle, HANDLE_PVAR);
    if (!session)
        return MPI_T_ERR_INVALID_SESSION;
    if (handle == MPI_T_PVAR_ALL_HANDLES && action <= RESET)
        act_on_all(session, action);
    else if (!reading || reading->session != session)
        return MPI_T_ERR_INVALID_HANDLE;
    else if (action > RESET && !buffer)
        return MPI_T_ERR_INVALID;
    else
        act(reading, action, buffer);
    return MPI_SUCCESS;
}

TOOL_BODY(pvar_handle_alloc,
          (MPI_T_pvar_session session_handle, int index, void *object UNUSED, MPI_T_pvar_handle *handle,
           int *count),
          (session_handle, index, object, handle, count))
{
    struct session *session = handle_lookup(session_handle, HANDLE_PVAR_SESSION);
    if (!session)
        return MPI_T_ERR_INVALID_SESSION;
    if ((unsigned)index >= COUNTER_KINDS)
        return MPI_T_ERR_INVALID_INDEX;
    if (!handle || !count)
        return MPI_T_ERR_INVALID;
    struct reading *reading = runtime_alloc(1, sizeof *reading);
    *reading = (struct reading){handle_create(HANDLE_PVAR, reading), (enum counter)index, .session = session};
    LIST_INSERT_HEAD(session, reading, place);
    *handle = reading->handle;
    *count = 1;
    return MPI_SUCCESS;
}

TOOL_BODY(pvar_handle_free, (MPI_T_pvar_session session, MPI_T_pvar_handle *handle), (session, handle))
{
    if (!handle)
        return MPI_T_ERR_INVALID;
    TRY(use(session, *handle, FREE, handle));
    *handle = MPI_T_PVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}

TOOL_BODY(pvar_session_create, (MPI_T_pvar_session * handle), (handle))
{
    GIVE(handle, handle_create(HANDLE_PVAR_SESSION, runtime_alloc(1, sizeof(struct session))));
    return handle ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

static int free_session(MPI_T_pvar_session *handle)
{
    struct session *session = handle ? handle_lookup(*handle, HANDLE_PVAR_SESSION) : NULL;
    if (!session)
        return MPI_T_ERR_INVALID_SESSION;
    act_on_all(session, FREE);
    free(session);
    handle_destroy(*handle);
    *handle = MPI_T_PVAR_SESSION_NULL;
    return MPI_SUCCESS;
}

/* The last one ends the sessions that are left, so that nothing goes on counting. */
TOOL_BODY(finalize, (void), ())
{
    tool_starts--;
    for (int slot = HANDLE_FIRST_USER_SLOT; !tool_starts && slot <= (int)handle_mask; slot++)
        free_session(&(MPI_T_pvar_session){handle_from_int(slot)});
    return MPI_SUCCESS;
}

TOOL_BODY(pvar_get_index, (const char *name, int class, int *index), (name, class, index))
{
    int found;
    TRY(tool_find(TOOL_LIST(variables), name, &found));
    return variables[found].value == class ? tool_give(index, found) : MPI_T_ERR_INVALID_NAME;
}

TOOL_BODY(pvar_get_info,
          (int index, char *name, int *name_len, int *verbosity, int *class, MPI_Datatype *datatype,
           MPI_T_enum *enumtype, char *desc, int *desc_len, int *bind, int *readonly, int *continuous,
           int *atomic),
          (index, name, name_len, verbosity, class, datatype, enumtype, desc, desc_len, bind, readonly,
           continuous, atomic))
{
    TRY(tool_describe(TOOL_LIST(variables), index, name, name_len, desc, desc_len));
    GIVE(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    GIVE(class, variables[index].value);
    GIVE(datatype, MPI_UNSIGNED_LONG_LONG);
    GIVE(enumtype, MPI_T_ENUM_NULL);
    GIVE(bind, MPI_T_BIND_NO_OBJECT);
    GIVE(readonly, false);
    GIVE(continuous, false);
    GIVE(atomic, true);
    return MPI_SUCCESS;
}

#define SESSION MPI_T_pvar_session session
TOOL(pvar_get_num, (int *count), tool_give(count, COUNTER_KINDS))
TOOL(pvar_session_free, (MPI_T_pvar_session * session), free_session(session))
TOOL(pvar_start, (SESSION, MPI_T_pvar_handle handle), use(session, handle, START, NULL))
TOOL(pvar_stop, (SESSION, MPI_T_pvar_handle handle), use(session, handle, STOP, NULL))
TOOL(pvar_reset, (SESSION, MPI_T_pvar_handle handle), use(session, handle, RESET, NULL))
TOOL(pvar_read, (SESSION, MPI_T_pvar_handle handle, void *value), use(session, handle, READ, value))
TOOL(pvar_readreset, (SESSION, MPI_T_pvar_handle handle, void *value),
     use(session, handle, READ_AND_RESET, value))
TOOL(pvar_write, (SESSION, MPI_T_pvar_handle handle, const void *value),
     use(session, handle, WRITE, (void *)value))
