/* The tool information interface: its start, its control variables, and the categories. */
#include "mpi/init/tool.h"

#include "mpi/init/library.h"

int tool_starts;

API_AS(int, T_init_thread, (int required, int *provided))
{
    if (!provided || !thread_level_name(required))
        return MPI_T_ERR_INVALID;
    *provided = required;
    LOCK_THIS_BLOCK();
    tool_starts++;
    return MPI_SUCCESS;
}

int tool_find(struct tool_list list, const char *name, int *index)
{
    for (int i = 0; name && i < list.count; i++)
        if (strcmp(list.entries[i].name, name) == 0)
            return tool_give(index, i);
    return name ? MPI_T_ERR_INVALID_NAME : MPI_T_ERR_INVALID;
}

/* The length counts the null character. With no room for text, it is that of the whole. */
static void give_text(char *place, int *length, const char *text)
{
    if (length && place && *length > 0) {
        snprintf(place, (size_t)*length, "%s", text);
        text = place;
    }
    GIVE(length, (int)strlen(text) + 1);
}

int tool_describe(struct tool_list list, int index, char *name, int *name_len, char *desc, int *desc_len)
{
    if (index < 0 || index >= list.count)
        return MPI_T_ERR_INVALID_INDEX;
    give_text(name, name_len, list.entries[index].name);
    give_text(desc, desc_len, list.entries[index].meaning);
    return MPI_SUCCESS;
}

/* ---- Control variables: the settings, as text, and then the thresholds. A handle is the entry's address. */

#define SETTING_ENTRY(name, fallback, meaning) {"ORIEL_" #name, meaning, 0},
#define THRESHOLD_ENTRY(name, value, meaning) {#name, meaning, name},
static const struct tool_entry controls[] = {SETTINGS(SETTING_ENTRY) THRESHOLDS(THRESHOLD_ENTRY)};
enum { CONTROLS = COUNT_OF(controls) };

TOOL_BODY(cvar_get_info,
          (int index, char *name, int *name_len, int *verbosity, MPI_Datatype *datatype, MPI_T_enum *enumtype,
           char *desc, int *desc_len, int *bind, int *scope),
          (index, name, name_len, verbosity, datatype, enumtype, desc, desc_len, bind, scope))
{
    TRY(tool_describe(TOOL_LIST(controls), index, name, name_len, desc, desc_len));
    const bool setting = index < SETTING_KINDS;
    GIVE(verbosity, setting ? MPI_T_VERBOSITY_USER_BASIC : MPI_T_VERBOSITY_TUNER_DETAIL);
    GIVE(datatype, setting ? MPI_CHAR : MPI_INT);
    GIVE(enumtype, MPI_T_ENUM_NULL);
    GIVE(bind, MPI_T_BIND_NO_OBJECT);
    GIVE(scope, setting ? MPI_T_SCOPE_ALL_EQ : MPI_T_SCOPE_CONSTANT);
    return MPI_SUCCESS;
}

TOOL_BODY(cvar_handle_alloc, (int index, void *object UNUSED, MPI_T_cvar_handle *handle, int *count),
          (index, object, handle, count))
{
    if ((unsigned)index >= CONTROLS)
        return MPI_T_ERR_INVALID_INDEX;
    GIVE(handle, (MPI_T_cvar_handle)&controls[index]);
    return tool_give(handle ? count : NULL, index < SETTING_KINDS ? SETTING_TEXT_MOST : 1);
}

static int check_handle(MPI_T_cvar_handle handle, const void *buffer, size_t *index)
{
    *index = ((uintptr_t)handle - (uintptr_t)controls) / sizeof *controls;
    return *index >= CONTROLS ? MPI_T_ERR_INVALID_HANDLE : buffer ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

TOOL_BODY(cvar_handle_free, (MPI_T_cvar_handle * handle), (handle))
{
    TRY(check_handle(handle ? *handle : NULL, handle, &(size_t){0}));
    GIVE(handle, MPI_T_CVAR_HANDLE_NULL);
    return MPI_SUCCESS;
}

TOOL_BODY(cvar_read, (MPI_T_cvar_handle handle, void *buffer), (handle, buffer))
{
    size_t index;
    TRY(check_handle(handle, buffer, &index));
    if (index >= SETTING_KINDS)
        return tool_give(buffer, controls[index].value);
    const char *text = setting_text((enum setting)index);
    give_text(buffer, &(int){SETTING_TEXT_MOST}, text ? text : "");
    return MPI_SUCCESS;
}

TOOL_BODY(cvar_write, (MPI_T_cvar_handle handle, const void *buffer), (handle, buffer))
{
    size_t index;
    TRY(check_handle(handle, buffer, &index));
    if (index >= SETTING_KINDS)
        return MPI_T_ERR_CVAR_SET_NEVER;
    if (!library_is_stopped())
        return MPI_T_ERR_CVAR_SET_NOT_NOW;
    return setting_write((enum setting)index, buffer) ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

TOOL(cvar_get_num, (int *count), tool_give(count, CONTROLS))
TOOL(cvar_get_index, (const char *name, int *index), tool_find(TOOL_LIST(controls), name, index))

/* ---- Categories. Each is a range of variables. */

enum { OF_SETTINGS, OF_THRESHOLDS, OF_COUNTERS, CATEGORIES };

static const struct tool_entry categories[] = {
    {"settings", "the ORIEL_* variables, which can be written until the library starts", SETTING_KINDS},
    {"thresholds", "the constants by which the library chooses a way or a time", CONTROLS - SETTING_KINDS},
    {"counters", "what this rank has sent and waited for", COUNTER_KINDS}};

TOOL_BODY(category_get_info,
          (int index, char *name, int *name_len, char *desc, int *desc_len, int *cvars, int *pvars,
           int *inner),
          (index, name, name_len, desc, desc_len, cvars, pvars, inner))
{
    TRY(tool_describe(TOOL_LIST(categories), index, name, name_len, desc, desc_len));
    GIVE(cvars, index == OF_COUNTERS ? 0 : categories[index].value);
    GIVE(pvars, index == OF_COUNTERS ? categories[index].value : 0);
    GIVE(inner, 0);
    return MPI_SUCCESS;
}

static int list_members(int index, bool has_any, int length, int *indices)
{
    if ((unsigned)index >= CATEGORIES)
        return MPI_T_ERR_INVALID_INDEX;
    if (length < 0 || (has_any && length && !indices))
        return MPI_T_ERR_INVALID;
    for (int i = 0; has_any && i < length && i < categories[index].value; i++)
        indices[i] = (index == OF_THRESHOLDS ? SETTING_KINDS : 0) + i;
    return MPI_SUCCESS;
}

#define MEMBERS (int index, int length, int indices[])
TOOL(category_changed, (int *update_number), tool_give(update_number, 0))
TOOL(category_get_num, (int *count), tool_give(count, CATEGORIES))
TOOL(category_get_index, (const char *name, int *index), tool_find(TOOL_LIST(categories), name, index))
TOOL(category_get_num_events, (int index, int *count),
     (unsigned)index < CATEGORIES ? tool_give(count, 0) : MPI_T_ERR_INVALID_INDEX)
TOOL(category_get_cvars, MEMBERS, list_members(index, index != OF_COUNTERS, length, indices))
TOOL(category_get_pvars, MEMBERS, list_members(index, index == OF_COUNTERS, length, indices))
TOOL(category_get_events, MEMBERS, list_members(index, false, length, indices))
TOOL(category_get_categories, MEMBERS, list_members(index, false, length, indices))

/* ---- Oriel has no enumerations, events or sources, so every index, name and handle of one is invalid. */

#define BAD_HANDLE(name, parameters) TOOL(name, parameters, MPI_T_ERR_INVALID_HANDLE)
#define BAD_INDEX(name, parameters) TOOL(name, parameters, MPI_T_ERR_INVALID_INDEX)
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters, readability-non-const-parameter)
BAD_HANDLE(enum_get_info, (MPI_T_enum enumtype, int *num, char *name, int *name_len))
BAD_HANDLE(enum_get_item, (MPI_T_enum enumtype, int indx, int *value, char *name, int *name_len))
BAD_HANDLE(event_callback_get_info,
           (MPI_T_event_registration registration, MPI_T_cb_safety cb_safety, MPI_Info *info_used))
BAD_HANDLE(event_callback_set_info,
           (MPI_T_event_registration registration, MPI_T_cb_safety cb_safety, MPI_Info info))
BAD_HANDLE(event_copy, (MPI_T_event_instance instance, void *buffer))
TOOL(event_get_index, (const char *name, int *event_index), MPI_T_ERR_INVALID_NAME)
BAD_INDEX(event_get_info,
          (int event_index, char *name, int *name_len, int *verbosity, MPI_Datatype array_of_datatypes[],
           MPI_Aint array_of_displacements[], int *num_elements, MPI_T_enum *enumtype, MPI_Info *info,
           char *desc, int *desc_len, int *bind))
TOOL(event_get_num, (int *num_events), tool_give(num_events, 0))
BAD_HANDLE(event_get_source, (MPI_T_event_instance instance, int *source_index))
BAD_HANDLE(event_get_timestamp, (MPI_T_event_instance instance, MPI_Count *event_timestamp))
BAD_INDEX(event_handle_alloc,
          (int event_index, void *obj_handle, MPI_Info info, MPI_T_event_registration *event_registration))
BAD_HANDLE(event_handle_free, (MPI_T_event_registration registration, void *user_data,
                               MPI_T_event_free_cb_function free_cb_function))
BAD_HANDLE(event_handle_get_info, (MPI_T_event_registration registration, MPI_Info *info_used))
BAD_HANDLE(event_handle_set_info, (MPI_T_event_registration registration, MPI_Info info))
BAD_HANDLE(event_read, (MPI_T_event_instance instance, int element_index, void *buffer))
BAD_HANDLE(event_register_callback,
           (MPI_T_event_registration registration, MPI_T_cb_safety cb_safety, MPI_Info info, void *user_data,
            MPI_T_event_cb_function event_cb_function))
BAD_HANDLE(event_set_dropped_handler,
           (MPI_T_event_registration registration, MPI_T_event_dropped_cb_function dropped_cb_function))
BAD_INDEX(source_get_info,
          (int source_index, char *name, int *name_len, char *desc, int *desc_len,
           MPI_T_source_order *ordering, MPI_Count *ticks_per_second, MPI_Count *max_ticks, MPI_Info *info))
TOOL(source_get_num, (int *num_sources), tool_give(num_sources, 0))
BAD_INDEX(source_get_timestamp, (int source_index, MPI_Count *timestamp))
// NOLINTEND(misc-unused-parameters, readability-non-const-parameter)
