/* Start-up, spawn's arrays of strings, and the lengths of arrays of handles. */
#include "mpi/fortran/adapter.h"

#include "mpi/fortran/convert.h"

extern const char __ehdr_start[] HIDDEN, etext[] HIDDEN;

/* Tells the main library what the ABI leaves to the compiler. MPI may well be started from C. */
__attribute__((constructor)) static void introduce(void)
{
    static const char *const sizes[] = {"logical", "4", "integer", "4", "real", "4", "double_precision", "8"};
    static const char *const types[] = {"logical1",  "logical2",      "logical4", "logical8", "logical16",
                                        "integer1",  "integer2",      "integer4", "integer8", "integer16",
                                        "real4",     "real8",         "real16",   "complex8", "complex16",
                                        "complex32", "double_complex"};
    oriel_private_binding_at(__ehdr_start, etext);
    MPI_Info info;
    char key[MPI_MAX_INFO_KEY];
    PMPI_Abi_get_fortran_info(&info);
    if (info == MPI_INFO_NULL) {
        PMPI_Info_create(&info);
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i += 2) {
            (void)snprintf(key, sizeof key, "mpi_%s_size", sizes[i]);
            PMPI_Info_set(info, key, sizes[i + 1]);
        }
        for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
            (void)snprintf(key, sizeof key, "mpi_%s_supported", types[i]);
            PMPI_Info_set(info, key, "true");
        }
        PMPI_Info_set(info, "mpi_real2_supported", "false");
        PMPI_Info_set(info, "mpi_complex4_supported", "false");
        PMPI_Abi_set_fortran_info(info);
    }
    PMPI_Info_free(&info);
    int truth = 1, falsehood = 0, is_set;
    PMPI_Abi_get_fortran_booleans(sizeof truth, &truth, &falsehood, &is_set);
    if (!is_set)
        PMPI_Abi_set_fortran_booleans(sizeof truth, &truth, &falsehood);
}

int fortran_Init(void)
{
    return PMPI_Init(NULL, NULL);
}

int fortran_Init_thread(int required, int *provided)
{
    return PMPI_Init_thread(NULL, NULL, required, provided);
}

int fortran_Info_create_env(MPI_Info *info)
{
    return PMPI_Info_create_env(0, NULL, info);
}

void fortran_Pcontrol(int level)
{
    PMPI_Pcontrol(level);
}

/* The call itself is all that the compiler needs to see. */
void fortran_F_sync_reg(void *buf)
{
    (void)buf;
}

int peers(int comm, void *buffer)
{
    int is_inter, size = 0;
    const MPI_Comm handle = PMPI_Comm_fromint(comm);
    if (buffer_from(buffer) != MPI_IN_PLACE && PMPI_Comm_test_inter(handle, &is_inter) == MPI_SUCCESS)
        (is_inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(handle, &size);
    return size;
}

int neighbors(int comm, enum direction direction)
{
    int topology = MPI_UNDEFINED, degrees[2] = {0}, scratch;
    const MPI_Comm handle = PMPI_Comm_fromint(comm);
    PMPI_Topo_test(handle, &topology);
    if (topology == MPI_CART && PMPI_Cartdim_get(handle, &scratch) == MPI_SUCCESS)
        return 2 * scratch;
    if (topology == MPI_GRAPH && PMPI_Comm_rank(handle, &scratch) == MPI_SUCCESS)
        PMPI_Graph_neighbors_count(handle, scratch, &degrees[direction]);
    if (topology == MPI_DIST_GRAPH)
        PMPI_Dist_graph_neighbors_count(handle, &degrees[INCOMING], &degrees[OUTGOING], &scratch);
    return degrees[direction];
}

int at_root(int comm, int root, int count)
{
    int rank;
    return PMPI_Comm_rank(PMPI_Comm_fromint(comm), &rank) == MPI_SUCCESS && rank == root ? count : 0;
}

static void free_words(char **words)
{
    for (char **word = words; word && *word; word++)
        free(*word);
    free(words);
}

/* Every `step`th string from the `first`, up to a blank one. */
static char **arguments_from(struct strings strings, int first, int step)
{
    if (LIES_IN(strings.text, oriel_arguments_))
        return allocate(1, sizeof(char *));
    const char *text = strings.text + (size_t)first * strings.length;
    const size_t distance = (size_t)step * strings.length;
    size_t count = 0;
    for (size_t blanks = 0; blanks < strings.length;)
        if (text[count * distance + blanks++] != ' ')
            count++, blanks = 0;
    char **words = allocate((MPI_Count)count + 1, sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = string_from(text + i * distance, strings.length, false);
    return words;
}

int fortran_Comm_spawn(const char *command, struct strings argv, int maxprocs, MPI_Info info, int root,
                       MPI_Comm comm, MPI_Comm *intercomm, int array_of_errcodes[])
{
    char **words = at_root(handle_to_int(comm), root, 1) ? arguments_from(argv, 0, 1) : NULL;
    const int code =
        PMPI_Comm_spawn(command, words, maxprocs, info, root, comm, intercomm, array_of_errcodes);
    free_words(words);
    return code;
}

int fortran_Comm_spawn_multiple(int count, struct strings array_of_commands, struct strings array_of_argv,
                                const int array_of_maxprocs[], const MPI_Info array_of_info[], int root,
                                MPI_Comm comm, MPI_Comm *intercomm, int array_of_errcodes[])
{
    const int given = at_root(handle_to_int(comm), root, count);
    char **commands = allocate(given + 1LL, sizeof *commands), ***lists = allocate(given, sizeof *lists);
    for (int i = 0; i < given; i++) {
        commands[i] = string_from(array_of_commands.text + (size_t)i * array_of_commands.length,
                                  array_of_commands.length, false);
        lists[i] = arguments_from(array_of_argv, i, count);
    }
    const int code = PMPI_Comm_spawn_multiple(count, commands, lists, array_of_maxprocs, array_of_info, root,
                                              comm, intercomm, array_of_errcodes);
    for (int i = 0; i < given; i++)
        free_words(lists[i]);
    free(lists);
    free_words(commands);
    return code;
}
