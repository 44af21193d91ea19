/* What a program can ask about its surroundings: clock, host, command line, versions and the ABI. */
#include <sys/utsname.h>

#include "mpi/init/library.h"

static double seconds_of(struct timespec time)
{
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The ranks of a host share this clock. It starts at boot, so a double keeps nanoseconds for three months. */
API_AS(double, Wtime, (void))
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return seconds_of(now);
}

API_AS(double, Wtick, (void))
{
    struct timespec tick;
    clock_getres(CLOCK_MONOTONIC, &tick);
    return seconds_of(tick);
}

/* Only a profiling library gives this a meaning. */
API_AS(int, Pcontrol, (const int level UNUSED, ...))
{
    return MPI_SUCCESS;
}

static int give_text(const char *text, char *buffer, size_t capacity, int *length)
{
    REQUIRE(buffer);
    REQUIRE(length);
    (void)snprintf(buffer, capacity, "%s", text);
    *length = (int)strlen(buffer);
    return MPI_SUCCESS;
}

API_BODY(Get_processor_name, ON_SELF, (char *name, int *length), (name, length))
{
    struct utsname system;
    uname(&system);
    return give_text(runtime_job.host ? runtime_job.host : system.nodename, name, MPI_MAX_PROCESSOR_NAME,
                     length);
}

static int give_version(int *major, int *minor, int own_major, int own_minor)
{
    REQUIRE(major);
    REQUIRE(minor);
    *major = own_major;
    *minor = own_minor;
    return MPI_SUCCESS;
}

API(Get_library_version, ON_SELF, (char *version, int *length),
    give_text("Oriel " PACKAGE_VERSION, version, MPI_MAX_LIBRARY_VERSION_STRING, length))
API(Get_version, ON_SELF, (int *major, int *minor), give_version(major, minor, MPI_VERSION, MPI_SUBVERSION))
API(Abi_get_version, ON_SELF, (int *major, int *minor),
    give_version(major, minor, MPI_ABI_VERSION, MPI_ABI_SUBVERSION))

/* A value that is too long for an info object is left out. */
static void set_if_short(struct info *info, const char *key, const char *value)
{
    if (value && *value && strlen(value) <= MPI_MAX_INFO_VAL)
        info_set(info, key, value);
}

/* What is known with or without MPI_Init. */
static void describe_process(struct info *info, int argc, char *const *argv)
{
    char text[PATH_MAX] = "";
    set_if_short(info, "command", argv && argc > 0 ? argv[0] : program_invocation_name);
    size_t length = 0;
    for (int i = 1; argv && i < argc && argv[i] && length < sizeof text; i++)
        length += (size_t)snprintf(text + length, sizeof text - length, i > 1 ? " %s" : "%s", argv[i]);
    set_if_short(info, "argv", text);

    struct utsname system;
    uname(&system);
    info_set(info, "host", system.nodename);
    info_set(info, "arch", system.machine);
    set_if_short(info, "wdir", getcwd(text, sizeof text));
    info_set(info, "mpi_initial_errhandler", "mpi_errors_are_fatal");
    info_set(info, "mpi_memory_alloc_kinds", INFO_MEMORY_KINDS);
}

void environment_describe(int argc, char *const *argv, int thread_level)
{
    describe_process(&info_environment, argc, argv);
    info_set_number(&info_environment, "maxprocs", runtime_job.size);
    info_set(&info_environment, "thread_level", thread_level_name(thread_level));
}

API_BODY(Info_create_env, ON_SELF, (int argc, char *argv[], MPI_Info *info), (argc, argv, info))
{
    REQUIRE(info);
    struct info *description = info_new();
    describe_process(description, argc, argv);
    *info = info_new_handle(description);
    return MPI_SUCCESS;
}

API_BODY(Abi_get_info, ON_SELF, (MPI_Info * info), (info))
{
    REQUIRE(info);
    struct info *sizes = info_new();
    info_set_number(sizes, "mpi_aint_size", sizeof(MPI_Aint));
    info_set_number(sizes, "mpi_count_size", sizeof(MPI_Count));
    info_set_number(sizes, "mpi_offset_size", sizeof(MPI_Offset));
    *info = info_new_handle(sizes);
    return MPI_SUCCESS;
}

/* What a Fortran binding says of its compiler is kept for those who ask. Each part can be set once. */
static struct info *fortran_info;
static struct booleans {
    bool set;
    unsigned char true_value[16], false_value[16];
} fortran_booleans[5];

API_BODY(Abi_set_fortran_info, ON_SELF, (MPI_Info handle), (handle))
{
    const struct info *info = REQUIRE_HINTS(handle);
    if (!info)
        return error_bad_handle(HANDLE_INFO, handle);
    if (fortran_info)
        return error_set(MPI_ERR_ABI, "Fortran's properties have been set already");
    fortran_info = info_dup(info);
    return MPI_SUCCESS;
}

static int find_booleans(int size, const void *logical_true, const void *logical_false,
                         struct booleans **booleans)
{
    REQUIRE(logical_true);
    REQUIRE(logical_false);
    if (size < 1 || size > 16 || (size & (size - 1)))
        return error_set(MPI_ERR_ARG, "a logical has 1, 2, 4, 8 or 16 bytes, not %d", size);
    *booleans = &fortran_booleans[__builtin_ctz((unsigned)size)];
    return MPI_SUCCESS;
}

API_BODY(Abi_set_fortran_booleans, ON_SELF, (int size, void *logical_true, void *logical_false),
         (size, logical_true, logical_false))
{
    struct booleans *booleans;
    TRY(find_booleans(size, logical_true, logical_false, &booleans));
    if (booleans->set)
        return error_set(MPI_ERR_ABI, "Fortran's logical values have been set already");
    memcpy(booleans->true_value, logical_true, (size_t)size);
    memcpy(booleans->false_value, logical_false, (size_t)size);
    booleans->set = true;
    return MPI_SUCCESS;
}

API_BODY(Abi_get_fortran_booleans, ON_SELF, (int size, void *logical_true, void *logical_false, int *is_set),
         (size, logical_true, logical_false, is_set))
{
    struct booleans *booleans;
    TRY(find_booleans(size, logical_true, logical_false, &booleans));
    REQUIRE(is_set);
    *is_set = booleans->set;
    if (booleans->set) {
        memcpy(logical_true, booleans->true_value, (size_t)size);
        memcpy(logical_false, booleans->false_value, (size_t)size);
    }
    return MPI_SUCCESS;
}

API(Abi_get_fortran_info, ON_SELF, (MPI_Info * info),
    ANSWER(info, fortran_info ? info_new_handle(info_dup(fortran_info)) : MPI_INFO_NULL))
