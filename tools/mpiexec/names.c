/* mpiexec keeps the names that its jobs publish. It also offers each at an abstract socket, where the same
 * user's other mpiexecs on this host find it. That leaves no file, however mpiexec ends. */
#include "tools/mpiexec/names.h"

#include "tools/mpiexec/support.h"

#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { PORT_MAX = 1024, ANSWER_SECONDS = 5 };

static struct name {
    struct name *next;
    const void *owner;
    char *service, *port;
    struct event *offer; /* NULL if another mpiexec has that name, or it is too long for a socket's */
} * names;

struct search {
    void (*found)(void *context, const char *port);
    void *context;
};

static struct name **find(const char *service)
{
    struct name **link = &names;
    while (*link && strcmp((*link)->service, service) != 0)
        link = &(*link)->next;
    return link;
}

/* A port holds a secret, and a false one would lead a job to a stranger. */
static bool is_own_user(int fd)
{
    struct ucred peer;
    return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) &&
           peer.uid == geteuid();
}

/* -1 on failure. */
static int open_socket(const char *service, bool offers)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const int length =
        snprintf(address.sun_path, sizeof address.sun_path, "%coriel/%u/%s", 0, geteuid(), service);
    const socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + (size_t)length);
    const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (size < sizeof address &&
        (offers ? !bind(fd, (struct sockaddr *)&address, size) && !listen(fd, SOMAXCONN)
                : !connect(fd, (struct sockaddr *)&address, size) && is_own_user(fd)))
        return fd;
    close(fd);
    return -1;
}

static void on_caller(evutil_socket_t listener, short what, void *port)
{
    (void)what;
    const int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (is_own_user(fd))
        send(fd, port, strlen(port), MSG_NOSIGNAL);
    close(fd);
}

bool names_publish(struct event_base *base, const void *owner, const char *service, const char *port)
{
    if (*find(service))
        return false;
    struct name *name = allocate(1, sizeof *name);
    *name = (struct name){names, owner, text_format("%s", service), text_format("%s", port), NULL};
    names = name;
    const int listener = open_socket(service, true);
    if (listener >= 0) {
        name->offer = checked(event_new(base, listener, EV_READ | EV_PERSIST, on_caller, name->port));
        event_add(name->offer, NULL);
    }
    return true;
}

static void withdraw(struct name **link)
{
    struct name *name = *link;
    *link = name->next;
    if (name->offer) {
        const int listener = event_get_fd(name->offer);
        event_free(name->offer);
        close(listener);
    }
    free(name->service);
    free(name->port);
    free(name);
}

bool names_unpublish(const char *service, const char *port)
{
    struct name **link = find(service);
    const bool known = *link && !strcmp((*link)->port, port);
    if (known)
        withdraw(link);
    return known;
}

void names_forget(const void *owner)
{
    for (struct name **link = &names; *link;)
        if ((*link)->owner == owner)
            withdraw(link);
        else
            link = &(*link)->next;
}

static void on_answer(evutil_socket_t fd, short what, void *argument)
{
    (void)what;
    struct search *search = argument;
    char port[PORT_MAX] = "";
    search->found(search->context, recv(fd, port, sizeof port - 1, 0) > 0 ? port : NULL);
    close(fd);
    free(search);
}

void names_look_up(struct event_base *base, const char *service,
                   void (*found)(void *context, const char *port), void *context)
{
    const struct name *own = *find(service);
    const int fd = own ? -1 : open_socket(service, false);
    if (fd < 0) {
        found(context, own ? own->port : NULL);
        return;
    }
    struct search *search = allocate(1, sizeof *search);
    *search = (struct search){found, context};
    event_base_once(base, fd, EV_READ, on_answer, search, &(struct timeval){.tv_sec = ANSWER_SECONDS});
}
