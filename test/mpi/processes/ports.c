/* Ports, names and MPI_Comm_join within one job, and all that a caller can get wrong. */
/* ranks: 3 */
/* paths: node mixed */
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "test/mpi/processes/together.h"

static char port[MPI_MAX_PORT_NAME];

static int connect_within(const char *name, const char *seconds, MPI_Comm comm, MPI_Comm *between)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "timeout", seconds);
    const int code = MPI_Comm_connect(name, info, 0, comm, between);
    MPI_Info_free(&info);
    return code;
}

/* Rank 0 serves. A caller that has given up and one with a wrong secret come first, and are passed over. */
static void serve(MPI_Comm side)
{
    MPI_Comm between;
    char typed[MPI_MAX_PORT_NAME + 4];
    if (rank > 0)
        EXPECT_REASON(connect_within(port, "1", side, &between), MPI_ERR_PORT, "nobody accepted in time");
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, side, &between);
    } else {
        snprintf(typed, sizeof typed, "%s", port);
        char *secret = strchr(strchr(typed, '/') + 1, '/') + 1;
        *secret = *secret == '0' ? '1' : '0';
        EXPECT_ERROR(connect_within(typed, "0", side, &between), MPI_ERR_PORT);
        EXPECT(between == MPI_COMM_NULL, "a failure gave a communicator");
        snprintf(typed, sizeof typed, " %s\r\n", port);
        EXPECT_ERROR(connect_within(typed, "0", side, &between), MPI_SUCCESS);
    }
    work_together(between, rank > 0);
    MPI_Comm_disconnect(&between);
}

static void use_names(void)
{
    char service[64], found[MPI_MAX_PORT_NAME];
    snprintf(service, sizeof service, "a service of %.50s", port);
    if (rank == 0)
        EXPECT_ERROR(MPI_Publish_name(service, MPI_INFO_NULL, port), MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
    EXPECT_ERROR(MPI_Lookup_name(service, MPI_INFO_NULL, found), MPI_SUCCESS);
    EXPECT(!strcmp(found, port), "found '%s'", found);
    EXPECT_ERROR(MPI_Publish_name(service, MPI_INFO_NULL, "another"), MPI_ERR_SERVICE);
    EXPECT_ERROR(MPI_Unpublish_name(service, MPI_INFO_NULL, "another"), MPI_ERR_SERVICE);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        EXPECT_ERROR(MPI_Unpublish_name(service, MPI_INFO_NULL, port), MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
    EXPECT_ERROR(MPI_Lookup_name(service, MPI_INFO_NULL, found), MPI_ERR_NAME);
}

/* The socket is the program's again afterwards, with nothing left in it. */
static void join(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%.50s", port);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (rank == 0)
        EXPECT(!bind(fd, (struct sockaddr *)&address, sizeof address) && !listen(fd, 1), "cannot listen");
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Comm between;
    if (rank == 0)
        fd = accept(fd, NULL, NULL);
    else if (rank == 2)
        EXPECT(!connect(fd, (struct sockaddr *)&address, sizeof address), "cannot connect");
    EXPECT_ERROR(MPI_Comm_join(fd, &between), rank == 1 ? MPI_ERR_ARG : MPI_SUCCESS);
    if (rank == 1)
        return;
    char byte = 'x';
    EXPECT(write(fd, &byte, 1) == 1 && read(fd, &byte, 1) == 1 && byte == 'x', "the socket is not quiet");
    work_together(between, rank > 0);
    MPI_Comm_disconnect(&between);
}

int main(void)
{
    MPI_Comm side, between;
    MPI_Info info;
    test_start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &side);
    MPI_Comm_set_errhandler(side, MPI_ERRORS_RETURN);
    MPI_Info_create(&info);
    MPI_Info_set(info, "ip_port", "http");
    EXPECT_ERROR(MPI_Open_port(info, port), MPI_ERR_INFO_VALUE);
    MPI_Info_set(info, "ip_port", "0");
    MPI_Info_set(info, "ip_address", "127.0.0.1");
    if (rank == 0)
        EXPECT_ERROR(MPI_Open_port(info, port), MPI_SUCCESS);
    MPI_Info_free(&info);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, MPI_COMM_WORLD);
    EXPECT(!strcmp(strrchr(port, '/'), "/127.0.0.1"), "the port is '%s'", port);

    serve(side);
    use_names();
    join();
    EXPECT_ERROR(MPI_Close_port(port), rank ? MPI_ERR_PORT : MPI_SUCCESS);
    EXPECT_REASON(MPI_Comm_accept(port, MPI_INFO_NULL, 0, side, &between), MPI_ERR_PORT, "no open port");
    EXPECT_REASON(connect_within("somewhere:27", "0", side, &between), MPI_ERR_PORT, "not a name");
    MPI_Comm_free(&side);
    return test_finish();
}
