/* Launches and lands flights. Their number is bounded by each link's share of the fabric and of answers. */
#include "transport/link/flight.h"

static STAILQ_HEAD(, link_flight) spares = STAILQ_HEAD_INITIALIZER(spares);

static void completed(struct fabric_group *group)
{
    struct link_flight *flight = CONTAINER_OF(group, struct link_flight, group);
    flight_land(flight, &flight->operand);
}

struct link_flight *flight_prepare(struct link *link, enum link_level level, struct link_client *client)
{
    if (UNLIKELY(STAILQ_EMPTY(&spares))) {
        struct link_flight *spare = runtime_alloc(1, sizeof *spare);
        STAILQ_INSERT_HEAD(&spares, spare, next);
    }
    struct link_flight *flight = STAILQ_FIRST(&spares);
    flight->group = (struct fabric_group){.finished = completed};
    flight->link = link;
    flight->level = level;
    flight->client = client;
    flight->result = NULL;
    flight->bytes = 0;
    flight->transfer = flight->confirms = false;
    return flight;
}

void flight_launch(struct link_flight *flight)
{
    struct link *link = flight->link;
    INVARIANT(flight == STAILQ_FIRST(&spares));
    STAILQ_REMOVE_HEAD(&spares, next);
    flight->serial = ++link->serial;
    flight->launched_at = counter_value(COUNTER_WAIT_POLLS);
    TAILQ_INSERT_TAIL(&link->flights[flight->level], flight, place);
    link->transfers += flight->transfer;
    if (flight->client)
        flight->client->pending++;
    if (flight->level != LINK_WHOLLY)
        flight_note_busy(link);
}

/* One that left before the latest counted one came back has shared its round trip. */
static void count_round_trip(const struct link_flight *flight)
{
    static uint64_t latest;
    const uint64_t now = counter_value(COUNTER_WAIT_POLLS);
    if (flight->link->local || flight->launched_at < latest || flight->launched_at == now)
        return;
    latest = now;
    counter_add(COUNTER_ROUND_TRIPS, 1);
}

void flight_land(struct link_flight *flight, const void *fetched)
{
    struct link *link = flight->link;
    struct link_client *client = flight->client;
    INVARIANT(flight->level == LINK_WHOLLY || (link->busy && link->listed));
    if (counters_are_on())
        count_round_trip(flight);
    if (flight->bytes && flight->result)
        memcpy(flight->result, fetched, flight->bytes);
    else if (flight->bytes)
        client->unpack(client, flight->position, fetched, flight->bytes);
    TAILQ_REMOVE(&link->flights[flight->level], flight, place);
    link->transfers -= flight->transfer;
    STAILQ_INSERT_HEAD(&spares, flight, next);
    link_client_release(client);
}

void link_finish(void)
{
    for (struct link_flight *spare; (spare = STAILQ_FIRST(&spares)); free(spare))
        STAILQ_REMOVE_HEAD(&spares, next);
}

void flight_note_fault(struct link *link)
{
    link->set->faults += !link->faulted;
    link->faulted = true;
    flight_note_busy(link);
}
