/* Preloaded: every second search for a route times out, as under a busy subnet manager. */
#include <dlfcn.h>
#include <errno.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>

int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
    static unsigned routes;
    __typeof__(rdma_get_cm_event) *real = dlsym(dlopen("librdmacm.so.1", RTLD_NOW | RTLD_NOLOAD), __func__);
    const int result = real(channel, event);
    if (result == 0 && (*event)->event == RDMA_CM_EVENT_ROUTE_RESOLVED && routes++ % 2 == 0) {
        (*event)->event = RDMA_CM_EVENT_ROUTE_ERROR;
        (*event)->status = -ETIMEDOUT;
        puts("no route yet");
    }
    return result;
}
