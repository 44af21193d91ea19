/* Sends a link's entries, takes their answers, and counts what the target is known to have handled. */
#include "transport/link/message.h"

enum { ENTRY_COST = 64, ANSWER_COST = 512 }; /* what one takes beside its bytes, while it is held or due */

static struct wire_entry entry_for(const struct link *link, unsigned action)
{
    return (struct wire_entry){
        .control = link_name(link), .origin = (uint16_t)link->set->rank, .action = (uint8_t)action};
}

/* Within a node the receiver polls the line that a short message is written to, and would take it back
 * between two stores. So a message is made ready first, and then written and committed in one go. */
static void commit(const struct link *link)
{
    am_commit(link->peer);
    am_wake(link->peer);
}

static void commit_unanswered(struct link *link)
{
    commit(link);
    link->messages.written = ++link->serial;
    flight_note_busy(link);
}

static void commit_answered(struct link_flight *flight)
{
    struct link *link = flight->link;
    commit(link);
    flight->confirms = true;
    flight_launch(flight);
    link->messages.asked = flight->serial;
    link->messages.due_bytes += flight->bytes + ANSWER_COST;
}

static void fill(const struct link *link, const struct link_piece *piece, void *room, size_t bytes)
{
    if (piece->work.operand)
        am_fill(link->peer, room, piece->work.operand, bytes);
    else
        piece_read(piece, room, bytes);
}

/* A contiguous put needs only an address, so more of it fits a cache line. */
static bool send_store(struct link *link, const struct link_piece *piece, size_t bytes)
{
    uint64_t *address = am_begin(link->peer, WIRE_STORE, sizeof *address + bytes);
    if (!address)
        return false;
    *address = piece->run.address;
    fill(link, piece, address + 1, bytes);
    commit_unanswered(link);
    return true;
}

static OUT_OF_LINE bool send_entry(struct link *link, const struct link_piece *piece,
                                   const struct link_run *run)
{
    const size_t bytes = run_bytes(run), sent = piece->sends ? bytes : 0;
    if (piece->fetches && link->messages.due_bytes >= MESSAGE_DUE_BYTES)
        return false;
    struct link_flight *flight = piece->fetches ? flight_prepare(link, LINK_LOCALLY, piece->client) : NULL;
    struct wire_entry entry = entry_for(link, piece->work.action);
    entry.address = run->address;
    entry.stride = run->stride;
    entry.flight = (uintptr_t)flight;
    entry.length = (uint16_t)run->length;
    entry.count = (uint16_t)run->count;
    entry.type = piece->work.type;
    struct wire_entry *room =
        am_begin(link->peer, WIRE_ENTRY, sizeof entry + (piece->work.compare ? 2 * sent : sent));
    if (!room)
        return false;
    if (sent)
        fill(link, piece, room + 1, sent);
    if (piece->work.compare)
        memcpy((char *)(room + 1) + sent, piece->work.compare, sent);
    *room = entry;
    link->messages.held_bytes += sent + ENTRY_COST;
    if (!flight) {
        commit_unanswered(link);
        return true;
    }
    const bool first = TAILQ_EMPTY(&link->flights[LINK_LOCALLY]);
    flight->result = piece->work.result;
    flight->position = piece->position;
    flight->bytes = bytes;
    commit_answered(flight);
    if (first && !link->local &&
        !message_may_be_held(link)) /* so that it overlaps what the program does next */
        am_push(link->peer);
    return true;
}

size_t message_carry(struct link *link, const struct link_piece *piece)
{
    const struct link_run run = piece_prefix(piece, WIRE_PART_BYTES);
    const bool held = message_may_be_held(link);
    if (message_lacks_credit(link))
        return 0;
    const bool stores = piece->work.action == LINK_PUT && run.count == 1 && !held;
    return (stores ? send_store(link, piece, run.length) : send_entry(link, piece, &run)) ? run_bytes(&run)
                                                                                          : 0;
}

static bool send_word(struct link *link, unsigned action, uint64_t address, uint64_t amount)
{
    struct wire_entry *entry = am_begin(link->peer, WIRE_ENTRY, sizeof *entry);
    if (!entry)
        return false;
    *entry = entry_for(link, action);
    entry->address = address;
    entry->stride = (int64_t)amount;
    commit(link);
    link->messages.signalled = ++link->serial;
    return true;
}

bool message_signal(struct link *link, const struct link *home, size_t word, uint64_t amount)
{
    if (!send_word(link, WIRE_SIGNAL, link_word_address(home, word), amount))
        return false;
    if (home != link) { /* a notification completes as data does */
        link->messages.written = link->serial;
        link->messages.held_bytes += ENTRY_COST;
        flight_note_busy(link);
    }
    return true;
}

bool link_call(struct link *link, uint64_t argument, bool may_hold)
{
    INVARIANT(link->stream);
    if (!send_word(link, WIRE_CALL, argument, 0))
        return false;
    if (may_hold) {
        link->messages.holding = link->serial;
        link->messages.held_bytes = 0;
    }
    return true;
}

/* One that nobody waits for takes no answer: the next confirmation covers it. */
bool message_send_control(struct link_flight *flight)
{
    struct link *link = flight->link;
    struct wire_control *control = am_begin(link->peer, WIRE_CONTROL, sizeof *control);
    if (!control)
        return false;
    *control = (struct wire_control){link_word_address(flight->home, flight->word), flight->action,
                                     flight->operand, flight->expected, 0};
    if (flight->client || flight->level != LINK_WHOLLY) {
        control->flight = (uintptr_t)flight;
        flight->bytes = flight->result ? sizeof(uint64_t) : 0;
    } else {
        link->messages.signalled = ++link->serial;
        flight_land(flight, NULL);
    }
    commit(link);
    am_push(link->peer);
    return true;
}

void message_ask(struct link *link)
{
    struct wire_entry *entry = am_begin(link->peer, WIRE_ENTRY, sizeof *entry);
    if (!entry)
        return;
    struct link_flight *flight = flight_prepare(link, LINK_WHOLLY, NULL);
    *entry = entry_for(link, WIRE_ASK);
    entry->flight = (uintptr_t)flight;
    commit_answered(flight);
}

/* An answer without the bytes that were asked for is a refusal, which a message of its own has announced. */
AM_HANDLER(WIRE_ANSWER, const uint64_t *head)
{
    struct link_flight *flight = (struct link_flight *)(uintptr_t)*head;
    struct link_messages *messages = &flight->link->messages;
    if (flight->confirms) {
        INVARIANT(flight->link->local || flight->serial > messages->confirmed);
        messages->confirmed = MAX(messages->confirmed, flight->serial);
        messages->due_bytes -= flight->bytes + ANSWER_COST;
    }
    if (UNLIKELY(size < sizeof *head + flight->bytes)) {
        flight->bytes = 0;
        if (flight->client)
            flight->client->failed = true;
    }
    flight_land(flight, head + 1);
}
