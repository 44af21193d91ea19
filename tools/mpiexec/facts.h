/* What a rank tells of itself (mpi/lab/facts.c). A fact is a word, some numbers and perhaps a text, and ends
 * with NUL. Ranks are world ranks. Under --check, first come the terms of its calls since it last told:
 *
 *     send NOTE call where                   a signature follows
 *     match SOURCE NOTE ANY call where       the same; ANY says that it took any source
 *     operation call where                   the origin's signature follows, and the target's
 *     collective CONTEXT LEADER RANK SIZE OTHERS JUDGED call where   OTHERS counts a remote group's ranks
 *     given ROOT operation                   of that collective; -1 and "" stand for none
 *     run COUNT type                         the first few come before their signature
 *     signature INDEX HASH BYTES             INDEX is -1 but in a list of blocks; a hash of 0 matches any
 *     end                                    the rank is finishing
 *     failed                                 a call has a fatal error
 *
 * Then its state, where WAIT tells one long wait from the next and is 0 if there is none:
 *
 *     thread PID THREADED CALLER ID WAIT PEERS call
 *     transfer ROLE PENDING PEER CONTEXT TAG DETAIL where    of which the wait needs any one
 *     other                                                  the same, for any other request
 *     counts PEER SENT RECEIVED                              of messages
 *     message PEER CONTEXT TAG SERIAL                        that no receive has matched
 *     comm CONTEXT STARTED name                              STARTED counts its nonblocking collectives
 *     window NAME MEETINGS CURRENT name
 *     group SIZE FIRST STRIDE, and any `member INDEX RANK`   of that communicator or window
 *     target PEER LOCK HELD WANTED POSTS STARTS COMPLETES EXPOSED
 *
 * Its daemon adds `at where` for the caller, and `sibling ID PARKED` for each thread if several may call MPI.
 */
#ifndef MPIEXEC_FACTS_H
#define MPIEXEC_FACTS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The library's numbers. */
enum { ROLE_SENDS = 1, ROLE_RECEIVES, ROLE_PROBES };
enum { CHANNEL_MESSAGES, CHANNEL_COLLECTIVES, CHANNEL_COUNT = 5 };
enum { TAG_BLOCKING, TAG_NONBLOCKING, TAG_FORMS = 4 }; /* what a collective's tag leaves over */
enum { LOCK_SHARED = 1, LOCK_EXCLUSIVE };

/* Each is named after its word. */
enum fact_kind {
    FACT_send,
    FACT_match,
    FACT_operation,
    FACT_collective,
    FACT_given,
    FACT_run,
    FACT_signature,
    FACT_end,
    FACT_failed,
    FACT_thread,
    FACT_transfer,
    FACT_other,
    FACT_counts,
    FACT_message,
    FACT_comm,
    FACT_window,
    FACT_group,
    FACT_member,
    FACT_target,
    FACT_at,
    FACT_sibling,
    FACT_UNKNOWN
};

struct fact {
    enum fact_kind kind;
    const char *text;
    union {
        int64_t numbers[8];
        struct {
            int64_t source, note, any;
        } match;
        struct {
            int64_t context, leader, rank, size, others, judged;
        } collective;
        struct {
            int64_t index, hash, bytes;
        } signature;
        struct {
            int64_t pid, threaded, caller, id, wait, peers;
        } thread;
        /* detail is a send's serial number, or else whether it is still unmatched. */
        struct {
            int64_t role, pending, peer, context, tag, detail;
        } transfer;
        struct {
            int64_t peer, sent, received;
        } counts;
        struct {
            int64_t peer, context, tag, serial;
        } message;
        struct {
            int64_t context, started;
        } comm;
        struct {
            int64_t name, meetings, current;
        } window;
        struct {
            int64_t size, first, stride;
        } group;
        struct {
            int64_t peer, lock, held, wanted, posts, starts, completes, exposed;
        } target;
        struct {
            int64_t id, parked;
        } sibling;
    };
};

struct facts {
    struct fact *items; /* which end with one of FACT_UNKNOWN */
    char *data;
};

/* Control characters in the texts become '?'. */
struct facts facts_parse(const char *data, size_t size);
void facts_free(struct facts *facts);
bool facts_equal(const struct fact *left, const struct fact *right);

/* The first of that kind from there on, or NULL. The second also has these first numbers. */
const struct fact *fact_next(const struct fact *from, enum fact_kind kind);
const struct fact *fact_find(const struct fact *from, enum fact_kind kind, int count, const int64_t *numbers);
#define FACT_FIND(from, kind, ...) \
    fact_find(from, kind, sizeof(int64_t[]){__VA_ARGS__} / sizeof(int64_t), (int64_t[]){__VA_ARGS__})
#define EACH_FACT(it, from, kind) \
    for (const struct fact *it = fact_next(from, kind); (it); (it) = fact_next((it) + 1, kind))

/* Of a communicator or a window. */
int fact_group_size(const struct fact *owner);
int fact_member(const struct fact *owner, int index);
/* A window's targets lie between it and the next window. NULL after the last, or if it has not used that one.
 */
const struct fact *fact_next_target(const struct fact *previous);
const struct fact *fact_target(const struct fact *window, int peer);

#endif
