/* Shows a fault of libfabric 1.17's shm provider, with nothing of Oriel: delivery-complete atomics that fetch
 * nothing free their buffer twice, so later ones share a buffer and add the wrong operand.
 *
 *     cc test/fabric/shm_fault.c -lfabric && ./a.out */
#include <inttypes.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <stdio.h>
#include <string.h>

enum { MOST = 8, KEY = 1 };

int main(void)
{
    struct fi_info *hints = fi_allocinfo(), *info = NULL;
    struct fid_fabric *fabric = NULL;
    struct fid_domain *domain = NULL;
    struct fid_av *av = NULL;
    struct fid_cq *cq = NULL;
    struct fid_ep *ep = NULL;
    struct fid_mr *mr = NULL;
    char name[256];
    fi_addr_t self;
    uint64_t sum = 0, expected = 0;
    hints->fabric_attr->prov_name = strdup("shm");
    hints->caps = FI_ATOMIC;
    if (fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info) ||
        fi_fabric(info->fabric_attr, &fabric, NULL) || fi_domain(fabric, info, &domain, NULL) ||
        fi_av_open(domain, &(struct fi_av_attr){0}, &av, NULL) ||
        fi_cq_open(domain, &(struct fi_cq_attr){.format = FI_CQ_FORMAT_CONTEXT}, &cq, NULL) ||
        fi_endpoint(domain, info, &ep, NULL) || fi_ep_bind(ep, &av->fid, 0) ||
        fi_ep_bind(ep, &cq->fid, FI_TRANSMIT | FI_RECV) || fi_enable(ep) ||
        fi_mr_reg(domain, &sum, sizeof sum, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, KEY, 0, &mr, NULL) ||
        fi_getname(&ep->fid, name, &(size_t){sizeof name}) ||
        fi_av_insert(av, name, 1, &self, 0, NULL) != 1) {
        puts("cannot open shm");
        return 2;
    }
    for (int adds = 1; adds <= MOST; adds *= 2) {
        uint64_t operands[MOST];
        for (int i = 0; i < adds; i++) {
            expected += operands[i] = UINT64_C(1) << i;
            struct fi_msg_atomic add = {.msg_iov = &(struct fi_ioc){&operands[i], 1},
                                        .iov_count = 1,
                                        .addr = self,
                                        .rma_iov = &(struct fi_rma_ioc){0, 1, KEY},
                                        .rma_iov_count = 1,
                                        .datatype = FI_UINT64,
                                        .op = FI_SUM};
            while (fi_atomicmsg(ep, &add, FI_DELIVERY_COMPLETE | FI_COMPLETION) == -FI_EAGAIN)
                fi_cq_read(cq, NULL, 0);
        }
        for (int complete = 0; complete < adds;)
            complete += fi_cq_read(cq, &(struct fi_cq_entry){0}, 1) == 1;
    }
    fi_close(&ep->fid);
    printf("the sum is %" PRIu64 ", and should be %" PRIu64 "\n", sum, expected);
    return sum != expected;
}
