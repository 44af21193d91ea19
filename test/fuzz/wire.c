/* Fuzzes the frames between mpiexec and a daemon, and the plan. What decodes must encode to the same. */
#include "tools/mpiexec/wire.h"
#include "tools/mpiexec/plan.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static void check_plan(const char *data, size_t size)
{
    struct plan plan, again;
    if (plan_decode(&plan, data, size)) {
        for (int rank = 0; rank < plan.size; rank++)
            if (!plan.hosts.items[plan.ranks[rank].host] ||
                !plan.programs[plan.ranks[rank].program].arguments.items[0])
                abort();
        struct evbuffer *buffer = evbuffer_new();
        plan_encode(&plan, buffer);
        if (!plan_decode(&again, (char *)evbuffer_pullup(buffer, -1), evbuffer_get_length(buffer)) ||
            again.size != plan.size || memcmp(again.ranks, plan.ranks, plan.size * sizeof *plan.ranks) != 0)
            abort();
        plan_free(&again);
        evbuffer_free(buffer);
    }
    plan_free(&plan);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_plan((const char *)data, size);

    struct evbuffer *input = evbuffer_new(), *output = evbuffer_new();
    enum wire_result result = WIRE_INCOMPLETE;
    for (size_t at = 0, piece; at < size && result != WIRE_CORRUPT; at += piece) {
        piece = 1 + data[at] % 32U;
        evbuffer_add(input, data + at, piece < size - at ? piece : size - at);
        for (struct message message; (result = wire_decode(input, &message)) == WIRE_MESSAGE;) {
            if (message.type == MESSAGE_PLAN)
                check_plan(message.data, message.size);
            wire_encode(output, &message);
            evbuffer_drain(input, WIRE_HEADER_SIZE + message.size);
        }
    }
    size_t decoded = evbuffer_get_length(output);
    if (decoded > size || (decoded && memcmp(evbuffer_pullup(output, -1), data, decoded) != 0))
        abort();
    evbuffer_free(input);
    evbuffer_free(output);
    return 0;
}
