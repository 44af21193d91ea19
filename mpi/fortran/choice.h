/* The buffers of mpi_f08, which arrive as gfortran's descriptors and may have gaps. */
#pragma once

#include "mpi/fortran/convert.h"

/* What a BIND(C) procedure is given: CFI_cdesc_t, whose header only GCC's C compiler finds. */
struct cfi {
    void *base;
    size_t element;
    int version;
    int8_t rank, attribute;
    int16_t type;
    struct {
        ptrdiff_t lower_bound, count, stride;
    } dimensions[];
};

/* What any other is given, since gfortran 8. A stride counts spans. */
struct gfc {
    void *base;
    size_t offset, element;
    int version;
    int8_t rank, type;
    int16_t attribute;
    ptrdiff_t span;
    struct {
        ptrdiff_t stride, lower_bound, upper_bound;
    } dimensions[];
};

/* True only if it has no gaps and is not MPI_BOTTOM. A loop would cost the short path registers. */
static ALWAYS_INLINED bool is_plain(const struct cfi *it)
{
    const __typeof__(*it->dimensions) *d = it->dimensions;
    if (LIKELY(it->rank == 2))
        return LIKELY(d[0].stride == (ptrdiff_t)it->element) && LIKELY(d[1].stride == d->stride * d->count);
    if (it->rank < 2)
        return it->rank ? d[0].stride == (ptrdiff_t)it->element : !is_bottom(it->base);
    return it->rank == 3 && d[0].stride == (ptrdiff_t)it->element &&
           d[1].stride == d[0].stride * d[0].count && d[2].stride == d[1].stride * d[1].count;
}

/* One buffer during one call. None of the functions below does anything to one without gaps. */
struct choice {
    void *address; /* this and the datatype are for the C call */
    MPI_Datatype datatype;
    bool has_type; /* the datatype is one of its own, of which the call takes one element */
    struct stage *stage;
    struct section section;
};

void choice_from_cfi(struct choice *choice, const struct cfi *buffer);
void choice_from_gfc(struct choice *choice, const struct gfc *buffer);

/* These three give an error for oriel_private_raise. */
int choice_check_whole(const struct choice *choice);
int choice_check_single(const struct choice *choice, int datatype);
int choice_make_type(struct choice *choice, int partitions, MPI_Count count, int datatype);
void choice_drop_type(struct choice *choice);

/* Packs one that has no type into a temporary; and ends that, or leaves it to the request, if any. */
void choice_stage(struct choice *choice, bool is_written);
void choice_unstage(const struct choice *choice, MPI_Request request);
