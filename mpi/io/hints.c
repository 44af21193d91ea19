/* Reads a file's hints, and reports those in use. */
#include "mpi/io/hints.h"

#include "mpi/io/collective.h"
#include "mpi/rma/window.h"

static const char *const keys[FILE_HINTS] = {[HINT_BUFFER_SIZE] = "cb_buffer_size",
                                             [HINT_AGGREGATORS] = "cb_nodes",
                                             [HINT_UNBUFFERED] = "collective_buffering",
                                             [HINT_SIEVE_SIZE] = "ind_rd_buffer_size"};

int hints_permissions(const struct info *info)
{
    const char *text = info_get(info, "file_perm");
    char *end;
    const long bits = text ? strtol(text, &end, 8) : -1;
    return bits >= 0 && bits <= 07777 && end != text && !end[strspn(end, " \t\r\n")] ? (int)bits : -1;
}

/* Without a hint, what is in use stays. At the open there is none. */
void hints_propose(const struct file *file, const struct info *info, int64_t proposal[FILE_HINTS])
{
    const bool spans = file->win->set.spans_nodes;
    const size_t defaults[FILE_HINTS] = {
        [HINT_BUFFER_SIZE] = larger(spans ? FILE_FABRIC_BUFFER : FILE_NODE_BUFFER, 2 * file->storage.block),
        [HINT_AGGREGATORS] = spans ? (size_t)file->win->node_count : FILE_NODE_AGGREGATORS,
        [HINT_SIEVE_SIZE] = larger(FILE_STAGE_BYTES, file->storage.block)};
    for (size_t i = 0; i < FILE_HINTS; i++) {
        const int64_t given = info_get_number(info, keys[i], 0), wanted = given > 0 ? given : file->hints[i];
        const size_t most = i == HINT_AGGREGATORS ? (size_t)file->comm->size : FILE_LARGEST_BUFFER;
        proposal[i] = (int64_t)smaller(wanted ? (size_t)wanted : defaults[i], most);
    }
    proposal[HINT_UNBUFFERED] = !info_get_bool(info, keys[HINT_UNBUFFERED], !file->hints[HINT_UNBUFFERED]);
}

void hints_take(struct file *file, const int64_t agreed[FILE_HINTS])
{
    if (memcmp(file->hints, agreed, sizeof file->hints) != 0)
        collective_drop_buffer(file);
    memcpy(file->hints, agreed, sizeof file->hints);
}

API_BODY(File_set_info, ON_FILE(handle), (MPI_File handle, MPI_Info given), (handle, given))
{
    const struct info *info = NULL;
    int64_t hints[FILE_HINTS];
    struct file *file = REQUIRE_FILE(handle);
    const int error = info_check(given, &info);
    hints_propose(file, info, hints);
    TRY(FILE_AGREE(file, .error = error, .values = hints, .count = FILE_HINTS));
    hints_take(file, hints);
    return MPI_SUCCESS;
}

API_BODY(File_get_info, ON_FILE(handle), (MPI_File handle, MPI_Info *info_used), (handle, info_used))
{
    struct file *file = REQUIRE_FILE(handle);
    REQUIRE(info_used);
    struct info *info = info_new();
    for (size_t i = 0; i < FILE_HINTS; i++)
        info_set_number(info, keys[i], file->hints[i]);
    info_set(info, keys[HINT_UNBUFFERED], file->hints[HINT_UNBUFFERED] ? "false" : "true");
    if (strlen(file->name) < MPI_MAX_INFO_VAL)
        info_set(info, "filename", file->name);
    if (file->permissions >= 0) {
        char text[16];
        (void)snprintf(text, sizeof text, "%04o", (unsigned)file->permissions);
        info_set(info, "file_perm", text);
    }
    info_set(info, "mpi_memory_alloc_kinds", INFO_MEMORY_KINDS);
    *info_used = info_new_handle(info);
    return MPI_SUCCESS;
}
