/* Registers this floor's handlers, and carries one-word answers. */
#include "mpi/rma/messages.h"

#include "mpi/rma/operation.h"
#include "mpi/rma/rma.h"

void rma_answer_value(int peer, uint64_t question, uint64_t value)
{
    const uint64_t words[] = {question, value};
    am_send(peer, AM_RMA_VALUE, words, sizeof words, NULL, 0);
}

void rma_on_value(int peer, const void *message, size_t size)
{
    (void)peer, (void)size;
    const uint64_t *words = message;
    *(struct rma_value *)(uintptr_t)words[0] = (struct rma_value){true, words[1]};
}

uint64_t rma_await_value(int peer, const struct rma_value *answer)
{
    am_wake(peer);
    PROGRESS_UNTIL(answer->arrived);
    return answer->value;
}

void rma_start(void)
{
#define RMA_REGISTER(kind, handler) am_register(AM_RMA_##kind, handler);
    RMA_MESSAGES(RMA_REGISTER)
}

void rma_finish(void)
{
    remote_finish();
}
