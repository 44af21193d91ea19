/* What a program can ask of a window or hang on it: hints, attributes, its name, group and error handler. */
#include "mpi/rma/making.h"

static const struct {
    const char *key, *fallback; /* with no default, it is listed only if it was given */
    bool fixed;                 /* once the window is made */
} known_hints[] = {
    {"no_locks", "false", false},
    {"accumulate_ordering", "rar,raw,war,waw", false},
    {"accumulate_ops", "same_op_no_op", false},
    {"same_size", "false", false},
    {"same_disp_unit", "false", false},
    {"alloc_shared_noncontig", "false", true},
    {"mpi_minimum_memory_alignment", NULL, true},
    {"mpi_assert_memory_alloc_kinds", NULL, true},
};

/* The links keep this one, since the ranks agree on it when the window is made. */
static const char granularity_key[] = "mpi_accumulate_granularity";

enum { KNOWN_HINTS = COUNT_OF(known_hints) };

const char *window_hint(const struct window *win, const char *key)
{
    const char *value = info_get(win->hints, key);
    for (size_t i = 0; !value && i < KNOWN_HINTS; i++)
        if (strcmp(known_hints[i].key, key) == 0)
            return known_hints[i].fallback;
    return value;
}

void window_take_hints(struct window *win, const struct info *info)
{
    for (size_t i = 0; info && i < KNOWN_HINTS; i++) {
        const char *value = info_get(info, known_hints[i].key);
        if (!value || (known_hints[i].fixed && win->owner.handle))
            continue;
        if (!win->hints)
            win->hints = info_new();
        info_set(win->hints, known_hints[i].key, value);
    }
    win->set.ordered = strcmp(window_hint(win, "accumulate_ordering"), "none") != 0;
    const int64_t granularity = info_get_number(info, granularity_key, 0);
    if (granularity > 0 && !win->owner.handle)
        win->set.granularity = (uint64_t)granularity;
}

API_BODY(Win_set_info, ON_WIN(handle), (MPI_Win handle, MPI_Info given), (handle, given))
{
    struct window *win = REQUIRE_WINDOW(handle);
    const struct info *info = REQUIRE_HINTS(given);
    window_take_hints(win, info);
    return MPI_SUCCESS;
}

API_BODY(Win_get_info, ON_WIN(handle), (MPI_Win handle, MPI_Info *used), (handle, used))
{
    struct window *win = REQUIRE_WINDOW(handle);
    REQUIRE(used);
    struct info *info = info_new();
    for (size_t i = 0; i < KNOWN_HINTS; i++) {
        const char *value = window_hint(win, known_hints[i].key);
        if (value)
            info_set(info, known_hints[i].key, value);
    }
    info_set_number(info, granularity_key, (int64_t)win->set.granularity);
    info_set(info, "mpi_memory_alloc_kinds", "mpi,system");
    *used = info_new_handle(info);
    return MPI_SUCCESS;
}

static bool predefined_attribute(const void *window, int keyval, const void **value)
{
    const struct window *win = window;
    const void *const values[] = {win->base, &win->unit, &win->bytes, &win->flavor, &win->model};
    if (keyval < MPI_WIN_BASE || keyval > MPI_WIN_MODEL)
        return false;
    *value = values[keyval - MPI_WIN_BASE];
    return true;
}

static const struct annotated windows = ANNOTATED(WIN, struct window, predefined_attribute);

ATTRIBUTE_CALLS(windows, ON_WIN(object), MPI_Win, MPI_Win, Win_create_keyval, Win_free_keyval, Win_set_attr,
                Win_get_attr, Win_delete_attr)
API(Win_set_name, ON_WIN(win), (MPI_Win win, const char *name), object_set_name(&windows, win, name))
API(Win_get_name, ON_WIN(win), (MPI_Win win, char *name, int *length),
    object_get_name(&windows, win, name, length))

ERRHANDLER_CALLS(HANDLE_WIN, MPI_Win, Win_create_errhandler, Win_set_errhandler, Win_get_errhandler)
API(Win_call_errhandler, ON_WIN(win), (MPI_Win win, int code), errhandler_call(HANDLE_WIN, win, code))
API_QUERY(Win_get_group, ON_WIN(handle), (MPI_Win handle, MPI_Group *group), REQUIRE_WINDOW(handle), group,
          group_new_handle(it->group))
