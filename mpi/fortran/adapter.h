/* The calls whose Fortran form differs from C's by more than the passing of each argument. generate.py reads
 * these prototypes in place of mpi.h's, and the wrapper of MPI_NAME then calls fortran_NAME. */
#pragma once

#include <mpi-ext.h>
#include <stddef.h>

/* A Fortran array of strings. */
struct strings {
    const char *text;
    size_t length; /* of each */
};

/* clang-format off */
int fortran_Init(void);
int fortran_Init_thread(int required, int *provided);
int fortran_Info_create_env(MPI_Info *info);
void fortran_Pcontrol(int level);
void fortran_F_sync_reg(void *buf);
int fortran_Grequest_start(MPI_Grequest_query_function *query_fn, MPI_Grequest_free_function *free_fn,
    MPI_Grequest_cancel_function *cancel_fn, void *extra_state, MPI_Request *request);
int fortran_Register_datarep(const char *datarep, MPI_Datarep_conversion_function *read_conversion_fn,
    MPI_Datarep_conversion_function *write_conversion_fn, MPI_Datarep_extent_function *dtype_file_extent_fn,
    void *extra_state);
int fortran_Register_datarep_c(const char *datarep, MPI_Datarep_conversion_function_c *read_conversion_fn,
    MPI_Datarep_conversion_function_c *write_conversion_fn, MPI_Datarep_extent_function *dtype_file_extent_fn,
    void *extra_state);
int fortran_Comm_spawn(const char *command, struct strings argv, int maxprocs, MPI_Info info, int root,
    MPI_Comm comm, MPI_Comm *intercomm, int array_of_errcodes[]);
int fortran_Comm_spawn_multiple(int count, struct strings array_of_commands, struct strings array_of_argv,
    const int array_of_maxprocs[], const MPI_Info array_of_info[], int root, MPI_Comm comm, MPI_Comm *intercomm,
    int array_of_errcodes[]);
/* clang-format on */

/* The lengths of arrays that functions.txt cannot find among the arguments. */
enum direction { INCOMING, OUTGOING };
int peers(int comm, void *buffer);
int neighbors(int comm, enum direction direction);
int at_root(int comm, int root, int count);
