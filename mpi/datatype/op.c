/* MPI_Op: the predefined operations, the user's, and their application to any datatype. */
#include "mpi/datatype/op.h"

#include "mpi/core/hooks.h"
#include "mpi/datatype/cursor.h"
#include "mpi/datatype/object.h"
#include "mpi/datatype/reduce.h"

#define PREDEFINED(op, commutes)                                               \
    {                                                                          \
        .handle = op, .predefined = true, .commutative = commutes, .name = #op \
    }

__attribute__((constructor)) static void define_operations(void)
{
    static struct op operations[] = {
        PREDEFINED(MPI_SUM, true),      PREDEFINED(MPI_MIN, true),    PREDEFINED(MPI_MAX, true),
        PREDEFINED(MPI_PROD, true),     PREDEFINED(MPI_BAND, true),   PREDEFINED(MPI_BOR, true),
        PREDEFINED(MPI_BXOR, true),     PREDEFINED(MPI_LAND, true),   PREDEFINED(MPI_LOR, true),
        PREDEFINED(MPI_LXOR, true),     PREDEFINED(MPI_MINLOC, true), PREDEFINED(MPI_MAXLOC, true),
        PREDEFINED(MPI_REPLACE, false), PREDEFINED(MPI_NO_OP, false),
    };
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        handle_define(operations[i].handle, HANDLE_OP, &operations[i]);
}

int op_check(MPI_Op handle, const struct datatype *type, const struct op **op)
{
    TRY(HANDLE_CHECK(handle, HANDLE_OP, op));
    if (!(*op)->predefined)
        return MPI_SUCCESS;
    if (UNLIKELY(handle == MPI_REPLACE || handle == MPI_NO_OP))
        return error_set(MPI_ERR_OP, "%s is for one-sided accumulates only", (*op)->name);
    const struct datatype *basic = type->basic;
    if (LIKELY(basic ? basic->operations >> ((uintptr_t)handle - (uintptr_t)MPI_OP_NULL) & 1 : !type->size))
        return MPI_SUCCESS;
    return error_set(MPI_ERR_OP, "%s is not defined for %s", (*op)->name,
                     basic ? datatype_object(basic)->name : "a datatype that mixes predefined types");
}

void op_release(const struct op *op)
{
    if (!op->predefined && --((struct op *)op)->references == 0)
        free((void *)op);
}

static void apply_to_layout(reduce_kernel *kernel, void *inout, const void *in, size_t count,
                            const struct datatype *type)
{
    const struct datatype *basic = type->basic;
    struct datatype_cursor cursor;
    struct datatype_run run;
    cursor_start(&cursor, type, count);
    if (!basic->dense) {
        /* Blocks do not end where padded pairs do, so each pair is found by its first byte. */
        for (size_t position = basic->size; cursor_next(&cursor, 1, &run); position += basic->size) {
            kernel(datatype_address(inout, run.offset), datatype_address(in, run.offset), 1);
            cursor_seek(&cursor, position);
        }
        return;
    }
    while (cursor_next(&cursor, SIZE_MAX, &run)) {
        const size_t elements = run.length / basic->size;
        for (size_t i = 0; i < run.count; i++) {
            const MPI_Aint offset = run.offset + (MPI_Aint)i * run.stride;
            kernel(datatype_address(inout, offset), datatype_address(in, offset), elements);
        }
    }
}

/* The function is lent a live handle, even if the program freed its own while the reduction was pending. */
static void apply_users(const struct op *op, void *inout, void *in, size_t count, const struct datatype *type)
{
    MPI_User_function *const function = op->function;
    MPI_User_function_c *const function_c = op->function_c;
    const MPI_Datatype handle = datatype_open_handle(type);
    const unsigned depth = progress_leave();
    for (size_t done = 0; done < count;) {
        const size_t part = function && count - done > INT_MAX ? INT_MAX : count - done;
        const MPI_Aint offset = (MPI_Aint)done * type->extent;
        MPI_Datatype datatype = handle;
        if (function)
            function(datatype_address(in, offset), datatype_address(inout, offset), &(int){(int)part},
                     &datatype);
        else
            function_c(in, inout, &(MPI_Count){(MPI_Count)part}, &datatype);
        done += part;
    }
    progress_return(depth);
    datatype_close_handle(type);
}

void op_apply(const struct op *op, void *inout, const void *in, size_t count, const struct datatype *type)
{
    if (!op->predefined)
        apply_users(op, inout, (void *)in, count, type);
    else if (LIKELY(type->predefined))
        reduce_kernel_for(op->handle, type)(inout, in, count);
    else if (type->size)
        apply_to_layout(reduce_kernel_for(op->handle, type->basic), inout, in, count, type);
}

static int op_create(MPI_User_function *function, MPI_User_function_c *function_c, int commute,
                     MPI_Op *handle)
{
    REQUIRE(handle);
    if (!function_c)
        REQUIRE(function);
    struct op *op = runtime_alloc(1, sizeof *op);
    *op = (struct op){.handle = handle_create(HANDLE_OP, op),
                      .commutative = commute,
                      .name = "a user's operation",
                      .function = function,
                      .function_c = function_c,
                      .references = 1};
    *handle = op->handle;
    return MPI_SUCCESS;
}

API_BODY(Op_free, ON_SELF, (MPI_Op * handle), (handle))
{
    REQUIRE(handle);
    const struct op *op = REQUIRE_HANDLE(*handle, HANDLE_OP);
    if (op->predefined)
        return error_set(MPI_ERR_OP, "the predefined operation %s cannot be freed", op->name);
    handle_destroy(*handle);
    op_release(op);
    *handle = MPI_OP_NULL;
    return MPI_SUCCESS;
}

static int reduce_local(const void *in, void *inout, MPI_Count count, MPI_Datatype datatype, MPI_Op handle)
{
    const struct datatype *type = REQUIRE_COMMITTED_TYPE(datatype, count);
    const struct op *op = REQUIRE_OBJECT(const struct op, op_check, handle, type);
    if (!count)
        return MPI_SUCCESS;
    TRY(datatype_check_buffer(in, count, type));
    TRY(datatype_check_buffer(inout, count, type));
    if (in == inout && type->size)
        return error_set(MPI_ERR_BUFFER, "both buffers are at %p", in);
    HOOK(buffer_used, in, (size_t)count, type, USE_READS);
    HOOK(buffer_used, inout, (size_t)count, type, USE_WRITES);
    op_apply(op, inout, in, (size_t)count, type);
    return MPI_SUCCESS;
}

API(Op_create, ON_SELF, (MPI_User_function * function, int commute, MPI_Op *op),
    op_create(function, NULL, commute, op))
API(Op_create_c, ON_SELF, (MPI_User_function_c * function, int commute, MPI_Op *op),
    op_create(NULL, function, commute, op))

#define REDUCE_LOCAL_PARAMETERS(count_t, ...) \
    const void *in, void *inout, count_t count, MPI_Datatype datatype, MPI_Op op
API_COUNTED(Reduce_local, ON_SELF, REDUCE_LOCAL_PARAMETERS, reduce_local(in, inout, count, datatype, op))
API_QUERY(Op_commutative, ON_SELF, (MPI_Op handle, int *commute),
          (const struct op *)REQUIRE_HANDLE(handle, HANDLE_OP), commute, it->commutative)
