/* This floor's kinds of active message, and their handlers. A message names memory, a window or a waiting
 * operation by its address at the receiver: the origin has made every check. */
#ifndef ORIEL_RMA_MESSAGES_H
#define ORIEL_RMA_MESSAGES_H

#include "transport/transport.h"

#define RMA_MESSAGES(X)            \
    X(STORE, remote_on_store)      \
    X(OPERATE, remote_on_operate)  \
    X(ANSWER, remote_on_answer)    \
    X(SHARE, bulk_on_share)        \
    X(CONTROL, control_on_update)  \
    X(VALUE, rma_on_value)         \
    X(LOCATE, dynamic_on_locate)   \
    X(LOCATED, dynamic_on_located) \
    X(DETACHED, dynamic_on_detached)

#define RMA_KIND(kind, handler) AM_RMA_##kind,
enum { AM_RMA_BEFORE_FIRST = AM_RMA_FIRST - 1, RMA_MESSAGES(RMA_KIND) };

#define RMA_HANDLER(kind, handler) am_handler handler;
RMA_MESSAGES(RMA_HANDLER)

/* An answer of one word, for an origin that waits for it. The question carries the address of this. */
struct rma_value {
    bool arrived;
    uint64_t value;
};
void rma_answer_value(int peer, uint64_t question, uint64_t value);
uint64_t rma_await_value(int peer, const struct rma_value *answer);

#endif
