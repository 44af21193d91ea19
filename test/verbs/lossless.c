/* Preloaded in the guest: turns off each connection's timer for sending again.
 *
 * In Linux 6.1, Soft-RoCE lets that timer run out during a long series of atomics, although nothing was lost,
 * and the connection may then stall for good. The guest's packets never leave its kernel, so none is lost. */
#include <dlfcn.h>
#include <infiniband/verbs.h>

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    __typeof__(ibv_modify_qp) *real = dlsym(dlopen("libibverbs.so.1", RTLD_NOW | RTLD_NOLOAD), __func__);
    if (attr_mask & IBV_QP_TIMEOUT)
        attr->timeout = 0;
    return real(qp, attr, attr_mask);
}
