/* The tool information interface, of a library that has no variables, categories, events or sources: every
 * count is 0, and every index, name and handle is invalid. Errors here are returned, and never reach a
 * handler. */
#include "mpi/init/library.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter)

static atomic_int starts;

API_AS(int, T_init_thread, (int required, int *provided))
{
    if (!provided || !thread_level_name(required))
        return MPI_T_ERR_INVALID;
    *provided = required;
    starts++;
    return MPI_SUCCESS;
}

API_AS(int, T_finalize, (void))
{
    int count = starts;
    while (count > 0 && !atomic_compare_exchange_weak(&starts, &count, count - 1))
        continue;
    return count > 0 ? MPI_SUCCESS : MPI_T_ERR_NOT_INITIALIZED;
}

#define TOOL(name, parameters, outcome)                            \
    API_AS(int, T_##name, parameters)                              \
    {                                                              \
        return starts > 0 ? (outcome) : MPI_T_ERR_NOT_INITIALIZED; \
    }

static int count_none(int *count)
{
    if (!count)
        return MPI_T_ERR_INVALID;
    *count = 0;
    return MPI_SUCCESS;
}

/* A session holds nothing, so one handle stands for all. */
static char the_session;

static int check_session(MPI_T_pvar_session session, int outcome)
{
    return (void *)session == &the_session ? outcome : MPI_T_ERR_INVALID_SESSION;
}

static int create_session(MPI_T_pvar_session *session)
{
    if (!session)
        return MPI_T_ERR_INVALID;
    *session = (void *)&the_session;
    return MPI_SUCCESS;
}

static int free_session(MPI_T_pvar_session *session)
{
    TRY(check_session(session ? *session : NULL, MPI_SUCCESS));
    *session = MPI_T_PVAR_SESSION_NULL;
    return MPI_SUCCESS;
}

static int on_all(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return check_session(session, handle == MPI_T_PVAR_ALL_HANDLES ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE);
}

TOOL(category_changed, (int *update_number), count_none(update_number))
TOOL(category_get_categories, (int cat_index, int len, int indices[]), MPI_T_ERR_INVALID_INDEX)
TOOL(category_get_cvars, (int cat_index, int len, int indices[]), MPI_T_ERR_INVALID_INDEX)
TOOL(category_get_events, (int cat_index, int len, int indices[]), MPI_T_ERR_INVALID_INDEX)
TOOL(category_get_index, (const char *name, int *cat_index), MPI_T_ERR_INVALID_NAME)
TOOL(category_get_info,
     (int cat_index, char *name, int *name_len, char *desc, int *desc_len, int *num_cvars, int *num_pvars,
      int *num_categories),
     MPI_T_ERR_INVALID_INDEX)
TOOL(category_get_num, (int *num_cat), count_none(num_cat))
TOOL(category_get_num_events, (int cat_index, int *num_events), MPI_T_ERR_INVALID_INDEX)
TOOL(category_get_pvars, (int cat_index, int len, int indices[]), MPI_T_ERR_INVALID_INDEX)
TOOL(cvar_get_index, (const char *name, int *cvar_index), MPI_T_ERR_INVALID_NAME)
TOOL(cvar_get_info,
     (int cvar_index, char *name, int *name_len, int *verbosity, MPI_Datatype *datatype, MPI_T_enum *enumtype,
      char *desc, int *desc_len, int *bind, int *scope),
     MPI_T_ERR_INVALID_INDEX)
TOOL(cvar_get_num, (int *num_cvar), count_none(num_cvar))
TOOL(cvar_handle_alloc, (int cvar_index, void *obj_handle, MPI_T_cvar_handle *handle, int *count),
     MPI_T_ERR_INVALID_INDEX)
TOOL(cvar_handle_free, (MPI_T_cvar_handle * handle), MPI_T_ERR_INVALID_HANDLE)
TOOL(cvar_read, (MPI_T_cvar_handle handle, void *buf), MPI_T_ERR_INVALID_HANDLE)
TOOL(cvar_write, (MPI_T_cvar_handle handle, const void *buf), MPI_T_ERR_INVALID_HANDLE)
TOOL(enum_get_info, (MPI_T_enum enumtype, int *num, char *name, int *name_len), MPI_T_ERR_INVALID_HANDLE)
TOOL(enum_get_item, (MPI_T_enum enumtype, int indx, int *value, char *name, int *name_len),
     MPI_T_ERR_INVALID_HANDLE)
TOOL(event_callback_get_info,
     (MPI_T_event_registration registration, MPI_T_cb_safety cb_safety, MPI_Info *info_used),
     MPI_T_ERR_INVALID_HANDLE)
TOOL(event_callback_set_info,
     (MPI_T_event_registration registration, MPI_T_cb_safety cb_safety, MPI_Info info),
     MPI_T_ERR_INVALID_HANDLE)
TOOL(event_copy, (MPI_T_event_instance instance, void *buffer), MPI_T_ERR_INVALID_HANDLE)
TOOL(event_get_index, (const char *name, int *event_index), MPI_T_ERR_INVALID_NAME)
TOOL(event_get_info,
     (int event_index, char *name, int *name_len, int *verbosity, MPI_Datatype array_of_datatypes[],
      MPI_Aint array_of_displacements[], int *num_elements, MPI_T_enum *enumtype, MPI_Info *info, char *desc,
      int *desc_len, int *bind),
     MPI_T_ERR_INVALID_INDEX)
TOOL(event_get_num, (int *num_events), count_none(num_events))
TOOL(event_get_source, (MPI_T_event_instance instance, int *source_index), MPI_T_ERR_INVALID_HANDLE)
TOOL(event_get_timestamp, (MPI_T_event_instance instance, MPI_Count *event_timestamp),
     MPI_T_ERR_INVALID_HANDLE)
TOOL(event_handle_alloc,
     (int event_index, void *obj_handle, MPI_Info info, MPI_T_event_registration *event_registration),
     MPI_T_ERR_INVALID_INDEX)
TOOL(event_handle_free,
     (MPI_T_event_registration registration, void *user_data, MPI_T_event_free_cb_function free_cb_function),
     MPI_T_ERR_INVALID_HANDLE)
TOOL(event_handle_get_info, (MPI_T_event_registration registration, MPI_Info *info_used),
     MPI_T_ERR_INVALID_HANDLE)
TOOL(event_handle_set_info, (MPI_T_event_registration registration, MPI_Info info), MPI_T_ERR_INVALID_HANDLE)
TOOL(event_read, (MPI_T_event_instance instance, int element_index, void *buffer), MPI_T_ERR_INVALID_HANDLE)
TOOL(event_register_callback,
     (MPI_T_event_registration registration, MPI_T_cb_safety cb_safety, MPI_Info info, void *user_data,
      MPI_T_event_cb_function event_cb_function),
     MPI_T_ERR_INVALID_HANDLE)
TOOL(event_set_dropped_handler,
     (MPI_T_event_registration registration, MPI_T_event_dropped_cb_function dropped_cb_function),
     MPI_T_ERR_INVALID_HANDLE)
TOOL(pvar_get_index, (const char *name, int var_class, int *pvar_index), MPI_T_ERR_INVALID_NAME)
TOOL(pvar_get_info,
     (int pvar_index, char *name, int *name_len, int *verbosity, int *var_class, MPI_Datatype *datatype,
      MPI_T_enum *enumtype, char *desc, int *desc_len, int *bind, int *readonly, int *continuous,
      int *atomic),
     MPI_T_ERR_INVALID_INDEX)
TOOL(pvar_get_num, (int *num_pvar), count_none(num_pvar))
TOOL(pvar_handle_alloc,
     (MPI_T_pvar_session session, int pvar_index, void *obj_handle, MPI_T_pvar_handle *handle, int *count),
     check_session(session, MPI_T_ERR_INVALID_INDEX))
TOOL(pvar_handle_free, (MPI_T_pvar_session session, MPI_T_pvar_handle *handle),
     check_session(session, MPI_T_ERR_INVALID_HANDLE))
TOOL(pvar_read, (MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf),
     check_session(session, MPI_T_ERR_INVALID_HANDLE))
TOOL(pvar_readreset, (MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buf),
     check_session(session, MPI_T_ERR_INVALID_HANDLE))
TOOL(pvar_reset, (MPI_T_pvar_session session, MPI_T_pvar_handle handle), on_all(session, handle))
TOOL(pvar_session_create, (MPI_T_pvar_session * session), create_session(session))
TOOL(pvar_session_free, (MPI_T_pvar_session * session), free_session(session))
TOOL(pvar_start, (MPI_T_pvar_session session, MPI_T_pvar_handle handle), on_all(session, handle))
TOOL(pvar_stop, (MPI_T_pvar_session session, MPI_T_pvar_handle handle), on_all(session, handle))
TOOL(pvar_write, (MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void *buf),
     check_session(session, MPI_T_ERR_INVALID_HANDLE))
TOOL(source_get_info,
     (int source_index, char *name, int *name_len, char *desc, int *desc_len, MPI_T_source_order *ordering,
      MPI_Count *ticks_per_second, MPI_Count *max_ticks, MPI_Info *info),
     MPI_T_ERR_INVALID_INDEX)
TOOL(source_get_num, (int *num_sources), count_none(num_sources))
TOOL(source_get_timestamp, (int source_index, MPI_Count *timestamp), MPI_T_ERR_INVALID_INDEX)
// NOLINTEND(misc-unused-parameters, readability-non-const-parameter)
