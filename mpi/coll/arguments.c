/* Checks of the arguments that collectives share. */
#include "mpi/coll/arguments.h"

#include "mpi/datatype/object.h"

int buffer_refuse(const void *buffer)
{
    if (buffer == MPI_IN_PLACE)
        return error_set(MPI_ERR_BUFFER, "MPI_IN_PLACE is not allowed for this buffer on this rank");
    return error_set(MPI_ERR_BUFFER, "the buffer is %p, but its count is not 0", buffer);
}

int alias_refuse(void)
{
    return error_set(MPI_ERR_BUFFER, "the send and receive buffers are the same memory: use MPI_IN_PLACE");
}

int root_check(const struct comm *comm, int root, struct role *role)
{
    const bool inter = comm->inter;
    HOOK(collective_given, root, NULL);
    role->root = root == (inter ? MPI_ROOT : comm->rank);
    role->member = root >= 0 && root < comm->peer_count;
    if (role->member || (inter && (root == MPI_ROOT || root == MPI_PROC_NULL)))
        return MPI_SUCCESS;
    return error_set(MPI_ERR_ROOT, "root %d is not from 0 to %d%s", root, comm->peer_count - 1,
                     inter ? ", MPI_ROOT or MPI_PROC_NULL" : "");
}

static int regular_check(struct schedule *s, const struct side *side, int blocks, struct layout *layout)
{
    struct block first;
    MPI_Count total;
    TRY(block_check(s, side->buffer, side->count, side->datatype, &first));
    if (__builtin_mul_overflow(side->count, blocks, &total))
        return error_set(MPI_ERR_COUNT, "%d blocks of %zu elements overflow a count", blocks, first.count);
    (void)REQUIRE_COMMITTED_TYPE(side->datatype, total);
    *layout = layout_regular(first);
    return MPI_SUCCESS;
}

/* Block `index` of a list, at that displacement. The schedule holds the type of the one before already. */
static int listed_check(struct schedule *s, const struct side *side, int index, MPI_Count displacement,
                        struct block *list)
{
    const bool general = side->shape == SHAPE_GENERAL;
    const MPI_Count count = number_load(side->counts.values, side->counts.width, (size_t)index);
    MPI_Datatype datatype = general ? side->datatypes[index] : side->datatype;
    if (general && count == 0)
        datatype = MPI_BYTE; /* programs leave the type of an unused block null or unset */
    const struct datatype *type = REQUIRE_COMMITTED_TYPE(datatype, count);
    if (!type->predefined && (index == 0 || list[index - 1].type != type))
        schedule_hold_type(s, type);
    MPI_Aint offset = 0;
    if (count && __builtin_mul_overflow(displacement, general ? 1 : type->extent, &offset))
        return error_set(MPI_ERR_ARG, "displacement %lld of block %d overflows an address",
                         (long long)displacement, index);
    list[index] = (struct block){datatype_address(side->buffer, offset), (size_t)count, type};
    HOOK(data_given, index, type, block_size(list[index]));
    return buffer_check(side->buffer, list[index]);
}

int layout_check(struct schedule *s, const struct side *side, int blocks, struct layout *layout)
{
    if (side->shape == SHAPE_REGULAR && blocks)
        return regular_check(s, side, blocks, layout);
    const bool packed = side->shape == SHAPE_PACKED;
    if (blocks && (!side->counts.values || (!packed && !side->displacements.values) ||
                   (side->shape == SHAPE_GENERAL && !side->datatypes)))
        return error_set(MPI_ERR_ARG, "an array of counts, displacements or datatypes is a null pointer");
    struct block *list = schedule_scratch(s, (size_t)blocks * sizeof *list);
    MPI_Count total = 0;
    for (int i = 0; i < blocks; i++) {
        TRY(listed_check(
            s, side, i,
            packed ? total : number_load(side->displacements.values, side->displacements.width, (size_t)i),
            list));
        if (__builtin_add_overflow(total, list[i].count, &total))
            return error_set(MPI_ERR_COUNT, "the sum of the first %d counts overflows", i + 1);
    }
    *layout = (struct layout){.list = list};
    return MPI_SUCCESS;
}

int operation_check(struct schedule *s, MPI_Op handle, const struct datatype *type)
{
    const struct op *op = REQUIRE_OBJECT(const struct op, op_check, handle, type);
    op_retain(s->op = op); /* until the schedule ends */
    HOOK(collective_given, -1, op);
    return MPI_SUCCESS;
}

int operands_check(struct schedule *s, const void *sendbuf, void *recvbuf, MPI_Count count,
                   MPI_Datatype datatype, MPI_Op op, struct block *input, struct block *result)
{
    TRY(block_check(s, recvbuf, count, datatype, result));
    *input = *result;
    if (!is_in_place(s, sendbuf)) {
        input->at = (void *)sendbuf;
        TRY(buffer_check(sendbuf, *input));
        TRY(alias_check(*input, *result));
    }
    return operation_check(s, op, result->type);
}
