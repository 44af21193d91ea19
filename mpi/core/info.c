/* Info objects and their calls, which work at any time, before MPI_Init too. */
#include "mpi/core/info.h"

#include <ctype.h>

struct info info_environment;

__attribute__((constructor)) static void define_environment(void)
{
    handle_define(MPI_INFO_ENV, HANDLE_INFO, &info_environment);
}

static void clear(struct info *info)
{
    for (int i = 0; i < info->count; i++) {
        free(info->entries[i].key);
        free(info->entries[i].value);
    }
    free(info->entries);
    *info = (struct info){0};
}

__attribute__((destructor)) static void clear_environment(void)
{
    clear(&info_environment);
}

#define REQUIRE_INFO(handle) ((struct info *)REQUIRE_HANDLE(handle, HANDLE_INFO))

int info_check(MPI_Info handle, const struct info **info)
{
    *info = handle_lookup(handle, HANDLE_INFO);
    return *info || handle == MPI_INFO_NULL ? MPI_SUCCESS : error_bad_handle(HANDLE_INFO, handle);
}

struct info *info_new(void)
{
    return runtime_alloc(1, sizeof(struct info));
}

static char *copy_text(const char *text)
{
    const size_t size = strlen(text) + 1;
    return memcpy(runtime_alloc(size, 1), text, size);
}

static void append(struct info *info, const char *key, const char *value)
{
    info->entries = runtime_realloc(info->entries, (size_t)info->count + 1, sizeof *info->entries);
    info->entries[info->count++] = (struct info_entry){copy_text(key), copy_text(value)};
}

struct info *info_dup(const struct info *info)
{
    struct info *copy = info_new();
    for (int i = 0; info && i < info->count; i++)
        append(copy, info->entries[i].key, info->entries[i].value);
    return copy;
}

void info_free(struct info *info)
{
    if (info)
        clear(info);
    free(info);
}

MPI_Info info_new_handle(struct info *info)
{
    return handle_create(HANDLE_INFO, info);
}

static struct info_entry *find(const struct info *info, const char *key)
{
    for (int i = 0; info && i < info->count; i++)
        if (strcmp(info->entries[i].key, key) == 0)
            return &info->entries[i];
    return NULL;
}

const char *info_get(const struct info *info, const char *key)
{
    const struct info_entry *entry = find(info, key);
    return entry ? entry->value : NULL;
}

static const char *skip_blanks(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

bool info_is(const struct info *info, const char *key, const char *word)
{
    const char *value = info_get(info, key);
    if (!value)
        return false;
    value = skip_blanks(value);
    return strncasecmp(value, word, strlen(word)) == 0 && !*skip_blanks(value + strlen(word));
}

bool info_get_bool(const struct info *info, const char *key, bool fallback)
{
    return info_is(info, key, fallback ? "false" : "true") != fallback;
}

int64_t info_get_number(const struct info *info, const char *key, int64_t fallback)
{
    const char *value = info_get(info, key);
    if (!value)
        return fallback;
    char *end;
    errno = 0;
    const int64_t number = strtoll(value, &end, 10);
    return errno || end == value || *skip_blanks(end) ? fallback : number;
}

void info_set(struct info *info, const char *key, const char *value)
{
    struct info_entry *entry = find(info, key);
    if (!entry) {
        append(info, key, value);
        return;
    }
    char *old = entry->value;
    entry->value = copy_text(value);
    free(old);
}

void info_set_number(struct info *info, const char *key, int64_t value)
{
    char text[24];
    (void)snprintf(text, sizeof text, "%" PRId64, value);
    info_set(info, key, text);
}

int text_copy_out(const char *text, int *size, char *buffer)
{
    if (*size < 0)
        return error_set(MPI_ERR_ARG, "the buffer's length is %d", *size);
    if (*size > 0) {
        REQUIRE(buffer);
        (void)snprintf(buffer, (size_t)*size, "%s", text);
    }
    *size = (int)strlen(text) + 1;
    return MPI_SUCCESS;
}

#define REQUIRE_KEY(handle, key) REQUIRE_OBJECT(struct info, check_key, handle, key)
static int check_key(MPI_Info handle, const char *key, struct info **info)
{
    *info = REQUIRE_INFO(handle);
    if (!key || !*key)
        return error_set(MPI_ERR_INFO_KEY, "the key is %s", key ? "empty" : "a null pointer");
    if (strlen(key) >= MPI_MAX_INFO_KEY)
        return error_set(MPI_ERR_INFO_KEY, "the key has %zu characters; the limit is %d", strlen(key),
                         MPI_MAX_INFO_KEY - 1);
    return MPI_SUCCESS;
}

API_BODY(Info_free, ON_SELF, (MPI_Info * handle), (handle))
{
    REQUIRE(handle);
    struct info *info = REQUIRE_INFO(*handle);
    if (*handle == MPI_INFO_ENV)
        return error_set(MPI_ERR_INFO, "MPI_INFO_ENV cannot be freed");
    handle_destroy(*handle);
    info_free(info);
    *handle = MPI_INFO_NULL;
    return MPI_SUCCESS;
}

API_BODY(Info_set, ON_SELF, (MPI_Info handle, const char *key, const char *value), (handle, key, value))
{
    struct info *info = REQUIRE_KEY(handle, key);
    if (!value)
        return error_set(MPI_ERR_INFO_VALUE, "the value is a null pointer");
    if (strlen(value) > MPI_MAX_INFO_VAL)
        return error_set(MPI_ERR_INFO_VALUE, "the value has %zu characters; the limit is %d", strlen(value),
                         MPI_MAX_INFO_VAL);
    info_set(info, key, value);
    return MPI_SUCCESS;
}

API_BODY(Info_delete, ON_SELF, (MPI_Info handle, const char *key), (handle, key))
{
    struct info *info = REQUIRE_KEY(handle, key);
    struct info_entry *entry = find(info, key);
    if (!entry)
        return error_set(MPI_ERR_INFO_NOKEY, "the key \"%s\" is not set", key);
    free(entry->key);
    free(entry->value);
    info->count--;
    memmove(entry, entry + 1, (size_t)(info->entries + info->count - entry) * sizeof *entry);
    return MPI_SUCCESS;
}

static int look_up(MPI_Info handle, const char *key, int *flag, const char **text)
{
    struct info *info = REQUIRE_KEY(handle, key);
    REQUIRE(flag);
    *text = info_get(info, key);
    *flag = *text != NULL;
    return MPI_SUCCESS;
}

API_BODY(Info_get, ON_SELF, (MPI_Info handle, const char *key, int valuelen, char *value, int *flag),
         (handle, key, valuelen, value, flag))
{
    const char *text = REQUIRE_OBJECT(const char, look_up, handle, key, flag);
    REQUIRE(value);
    if (valuelen < 0)
        return error_set(MPI_ERR_ARG, "valuelen is %d", valuelen);
    if (text)
        (void)snprintf(value, strnlen(text, (size_t)valuelen) + 1, "%s", text);
    return MPI_SUCCESS;
}

API_BODY(Info_get_string, ON_SELF, (MPI_Info handle, const char *key, int *buflen, char *value, int *flag),
         (handle, key, buflen, value, flag))
{
    const char *text = REQUIRE_OBJECT(const char, look_up, handle, key, flag);
    REQUIRE(buflen);
    return text ? text_copy_out(text, buflen, value) : MPI_SUCCESS;
}

API_BODY(Info_get_valuelen, ON_SELF, (MPI_Info handle, const char *key, int *valuelen, int *flag),
         (handle, key, valuelen, flag))
{
    const char *text = REQUIRE_OBJECT(const char, look_up, handle, key, flag);
    REQUIRE(valuelen);
    if (text)
        *valuelen = (int)strlen(text);
    return MPI_SUCCESS;
}

API_BODY(Info_get_nthkey, ON_SELF, (MPI_Info handle, int n, char *key), (handle, n, key))
{
    struct info *info = REQUIRE_INFO(handle);
    REQUIRE(key);
    if (n < 0 || n >= info->count)
        return error_set(MPI_ERR_ARG, "there is no key number %d among %d", n, info->count);
    (void)snprintf(key, MPI_MAX_INFO_KEY, "%s", info->entries[n].key);
    return MPI_SUCCESS;
}

API(Info_create, ON_SELF, (MPI_Info * info), ANSWER(info, info_new_handle(info_new())))
API_QUERY(Info_dup, ON_SELF, (MPI_Info handle, MPI_Info *newinfo), REQUIRE_INFO(handle), newinfo,
          info_new_handle(info_dup(it)))
API_QUERY(Info_get_nkeys, ON_SELF, (MPI_Info handle, int *nkeys), REQUIRE_INFO(handle), nkeys, it->count)
