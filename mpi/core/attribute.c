/* Keyvals, attribute lists and names. A callback may set, get and delete attributes of its own object, so no
 * position in a list is kept across one. */
#include "mpi/core/attribute.h"

#include "mpi/core/error_code.h"
#include "transport/span.h"

/* The ABI keeps the integers up to here for the standard. */
enum { KEYVAL_BASE = 16384 };

/* The callbacks of the three kinds of object differ only in the type of the handle. */
struct keyval {
    size_t references; /* one for each attribute, and one until the user frees it */
    bool freed;
    enum handle_kind kind;
    int number;
    MPI_Comm_copy_attr_function *copy;
    MPI_Comm_delete_attr_function *delete;
    void *extra_state;
    size_t width; /* of the integers that the callbacks take, if they are Fortran's */
};

struct attribute {
    struct span place; /* one byte at the keyval, by which it is found */
    struct keyval *keyval;
    void *value;
    bool is_integer; /* Fortran set it, so C sees the value's address */
    bool deleting;   /* its callback is running */
    LIST_ENTRY(attribute) older;
};

int keyval_create(enum handle_kind kind, keyval_function *copy, keyval_function *delete, int *keyval,
                  void *extra_state)
{
    REQUIRE(keyval);
    struct keyval *key = runtime_alloc(1, sizeof *key);
    *key = (struct keyval){.references = 1,
                           .kind = kind,
                           .number = KEYVAL_BASE + handle_to_int(handle_create(HANDLE_KEYVAL, key)),
                           .copy = (MPI_Comm_copy_attr_function *)copy,
                           .delete = (MPI_Comm_delete_attr_function *)delete,
                           .extra_state = extra_state};
    *keyval = key->number;
    return MPI_SUCCESS;
}

static struct keyval *keyval_of(int number)
{
    return number > KEYVAL_BASE ? handle_lookup(handle_from_int(number - KEYVAL_BASE), HANDLE_KEYVAL) : NULL;
}

void keyval_pass_by_reference(int keyval, size_t width)
{
    keyval_of(keyval)->width = width;
}

static int keyval_check(enum handle_kind kind, int number, struct keyval **key)
{
    *key = keyval_of(number);
    if (*key && (*key)->kind == kind)
        return MPI_SUCCESS;
    const bool predefined = (number >= MPI_TAG_UB && number <= MPI_UNIVERSE_SIZE) ||
                            (number >= MPI_WIN_BASE && number <= MPI_WIN_MODEL);
    return error_set(MPI_ERR_KEYVAL, "keyval %d %s", number,
                     *key         ? "was made for another kind of object"
                     : predefined ? "is predefined: it can only be read, from its own kind of object"
                                  : "was freed, or never made");
}

static void keyval_release(struct keyval *key)
{
    if (--key->references == 0) {
        handle_destroy(handle_from_int(key->number - KEYVAL_BASE));
        free(key);
    }
}

/* Libraries free a keyval from its delete callback, once for each object: that is harmless while it is in
 * use. */
int keyval_free(enum handle_kind kind, int *keyval)
{
    REQUIRE(keyval);
    struct keyval *key = REQUIRE_OBJECT(struct keyval, keyval_check, kind, *keyval);
    *keyval = MPI_KEYVAL_INVALID;
    if (!key->freed) {
        key->freed = true;
        keyval_release(key);
    }
    return MPI_SUCCESS;
}

static int callback_outcome(int code, const char *which, const struct keyval *key)
{
    if (code == MPI_SUCCESS)
        return MPI_SUCCESS;
    const int known = error_class_of(code) == MPI_UNDEFINED ? MPI_ERR_OTHER : code;
    return error_set(known, "the %s callback of keyval %d returned %d", which, key->number, code);
}

static struct attribute *find(const struct attribute_list *list, struct keyval *key)
{
    return (struct attribute *)span_holding(&list->by_keyval, (uintptr_t)key, 1);
}

bool attribute_holds_integer(const struct attribute_list *list, int keyval, bool from_now)
{
    struct attribute *attribute = find(list, keyval_of(keyval));
    return attribute && (attribute->is_integer |= from_now);
}

static void *seen_from_c(const struct attribute *attribute)
{
    return attribute->is_integer ? (void *)&attribute->value : attribute->value;
}

/* Fortran reads a handle or an integer from the first bytes of the pointer that holds it. */
static int call_delete(const struct attribute *attribute, void *object)
{
    const struct keyval *key = attribute->keyval;
    if (!key->width)
        return key->delete (object, key->number, seen_from_c(attribute), key->extra_state);
    int code = MPI_SUCCESS;
    ((void (*)(void *, int *, void *, void *, int *))(keyval_function *)key->delete)(
        &object, &(int){key->number}, &(void *){attribute->value}, &(void *){key->extra_state}, &code);
    return code;
}

/* It sees only the copy, since another thread may replace the original meanwhile. */
static int call_copy(struct attribute *copy, void *c_value, void *object, int *keep)
{
    const struct keyval *key = copy->keyval;
    if (!key->width) {
        *copy = (struct attribute){.value = c_value};
        return key->copy(object, key->number, key->extra_state, copy->value, &copy->value, keep);
    }
    int code = MPI_SUCCESS;
    void *const in = copy->value;
    MPI_Aint out = (MPI_Aint)in;
    ((void (*)(void *, int *, void *, void *, MPI_Aint *, int *, int *))(keyval_function *)key->copy)(
        &object, &(int){key->number}, &(void *){key->extra_state}, &(void *){in}, &out, keep, &code);
    copy->value = (void *)(key->width == sizeof(int) ? (int)out : out);
    copy->is_integer |= copy->value != in;
    return code;
}

static void push(struct attribute_list *list, struct keyval *key, void *value, bool is_integer)
{
    struct attribute *attribute = runtime_alloc(1, sizeof *attribute);
    *attribute = (struct attribute){{(uintptr_t)key, 1}, key, value, .is_integer = is_integer};
    span_remove(&list->by_keyval, &attribute->place); /* it may hide one whose delete callback is running */
    span_insert(&list->by_keyval, &attribute->place);
    LIST_INSERT_HEAD(&list->newest, attribute, older);
    key->references++;
}

static void discard(struct attribute_list *list, struct attribute *attribute)
{
    if (find(list, attribute->keyval) == attribute)
        span_remove(&list->by_keyval, &attribute->place);
    LIST_REMOVE(attribute, older);
    keyval_release(attribute->keyval);
    free(attribute);
}

/* The attribute stays if its callback fails. */
static int delete_one(struct attribute_list *list, void *object, struct attribute *attribute)
{
    if (!attribute || attribute->deleting)
        return MPI_SUCCESS;
    const struct keyval *key = attribute->keyval;
    if (key->delete) {
        attribute->deleting = true;
        const struct api_call outer = api_call;
        const int code = WITHOUT_LOCK(call_delete(attribute, object));
        api_call = outer;
        attribute->deleting = false;
        TRY(callback_outcome(code, "delete", key));
    }
    discard(list, attribute);
    return MPI_SUCCESS;
}

static struct attribute_list *list_in(char *found, const struct annotated *of)
{
    return (struct attribute_list *)(found + of->attributes);
}

int attribute_set(const struct annotated *of, void *object, int keyval, void *value)
{
    char *found = REQUIRE_HANDLE(object, of->kind);
    struct keyval *key = REQUIRE_OBJECT(struct keyval, keyval_check, of->kind, keyval);
    struct attribute_list *list = list_in(found, of);
    key->references++;
    int code = MPI_SUCCESS;
    /* Another thread may set it again while the old value's callback runs. */
    for (struct attribute *old; !code && (old = find(list, key)) && !old->deleting;)
        code = delete_one(list, object, old);
    if (code == MPI_SUCCESS)
        push(list, key, value, false);
    keyval_release(key);
    return code;
}

int attribute_get(const struct annotated *of, void *object, int keyval, void *value, int *flag)
{
    struct keyval *key = NULL;
    const void *answer = NULL;
    char *found = REQUIRE_HANDLE(object, of->kind);
    if (!of->predefined || !of->predefined(found, keyval, &answer))
        TRY(keyval_check(of->kind, keyval, &key));
    REQUIRE(value);
    REQUIRE(flag);
    const struct attribute *attribute = key ? find(list_in(found, of), key) : NULL;
    *flag = attribute || !key;
    if (*flag)
        memcpy(value, &(const void *){attribute ? seen_from_c(attribute) : answer}, sizeof answer);
    return MPI_SUCCESS;
}

int attribute_delete(const struct annotated *of, void *object, int keyval)
{
    char *found = REQUIRE_HANDLE(object, of->kind);
    struct keyval *key = REQUIRE_OBJECT(struct keyval, keyval_check, of->kind, keyval);
    return delete_one(list_in(found, of), object, find(list_in(found, of), key));
}

static int copy_one(const struct attribute *attribute, void *object, struct attribute_list *to)
{
    struct keyval *key = attribute->keyval;
    struct attribute copy = *attribute;
    int keep = key->copy == MPI_COMM_DUP_FN;
    if (key->copy && !keep) {
        void *const c_value = seen_from_c(attribute);
        TRY(callback_outcome(WITHOUT_LOCK(call_copy(&copy, c_value, object, &keep)), "copy", key));
    }
    if (keep)
        push(to, key, copy.value, copy.is_integer);
    return MPI_SUCCESS;
}

int attribute_copy_all(const struct attribute_list *from, void *from_object, struct attribute_list *to)
{
    struct attribute_list reversed = {0};
    for (const struct attribute *it = LIST_FIRST(&from->newest); it; it = LIST_NEXT(it, older))
        if (!it->deleting)
            push(&reversed, it->keyval, NULL, false);
    int code = MPI_SUCCESS;
    for (const struct attribute *it = LIST_FIRST(&reversed.newest); it && !code; it = LIST_NEXT(it, older)) {
        const struct attribute *original = find(from, it->keyval); /* a callback may have deleted it */
        if (original)
            code = copy_one(original, from_object, to);
    }
    attribute_discard_all(&reversed);
    return code;
}

int attribute_delete_all(struct attribute_list *list, void *object)
{
    for (const struct attribute *it = LIST_FIRST(&list->newest); it; it = LIST_NEXT(it, older))
        if (it->deleting)
            return error_set(MPI_ERR_OTHER, "the object is in use by an attribute's delete callback");
    while (LIST_FIRST(&list->newest))
        TRY(delete_one(list, object, LIST_FIRST(&list->newest)));
    return MPI_SUCCESS;
}

void attribute_discard_all(struct attribute_list *list)
{
    while (LIST_FIRST(&list->newest))
        discard(list, LIST_FIRST(&list->newest));
}

/* The standard cuts a long name short, and drops trailing blanks. */
int name_set(char name[MPI_MAX_OBJECT_NAME], const char *text)
{
    REQUIRE(text);
    size_t length = strnlen(text, MPI_MAX_OBJECT_NAME - 1);
    while (length > 0 && text[length - 1] == ' ')
        length--;
    memcpy(name, text, length);
    name[length] = '\0';
    return MPI_SUCCESS;
}

int object_set_name(const struct annotated *of, void *object, const char *text)
{
    char *found = REQUIRE_HANDLE(object, of->kind);
    return name_set(found + of->name, text);
}

int object_get_name(const struct annotated *of, void *object, char *text, int *length)
{
    const char *found = NULL;
    if (object != of->null)
        TRY(HANDLE_CHECK(object, of->kind, &found));
    REQUIRE(text);
    return ANSWER(length,
                  snprintf(text, MPI_MAX_OBJECT_NAME, "%s", found ? found + of->name : of->null_name));
}
