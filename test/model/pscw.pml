/* Post, start, complete and wait, as in mpi/rma/pscw.c.
 *
 * Two origins and two targets go through two epochs, with every choice of who accesses whom in each. It
 * shows that a put lands only within the exposure that it was meant for, and that no rank is left waiting.
 * A rank that is both origin and target uses different words for the two parts, so they are separate here.
 * Puts and posts arrive at any later time, in any order. A complete is a signal: it follows its link's put, and
 * the origin waits for neither. */
#define SIDES 2
#define EPOCHS 2
#define pair(origin, target) ((origin) * SIDES + (target))
#define accesses(epoch, origin, target) (graph >> ((epoch) * SIDES * SIDES + pair(origin, target)) & 1)

#ifdef BARE_COUNT
#define post_word(origin, target) pair(origin, 0)
#else
#define post_word(origin, target) pair(origin, target)
#endif

byte graph;
byte posts[SIDES * SIDES], posts_used[SIDES * SIDES]; /* MAIL_OF_POST, and its part of mail_taken */
byte completes[SIDES];                                /* WORD_COMPLETES */
byte late_posts[SIDES * SIDES], late_completes[SIDES * SIDES];
byte put[SIDES * SIDES]; /* 1 + the epoch of a put that is under way */
byte exposed[SIDES];     /* 1 + the epoch that a target has posted and not yet waited for */

#ifdef COMPLETE_PASSES_PUT
#define is_in_order(link) true
#else
#define is_in_order(link) !put[link]
#endif

#define deliver(origin, target)                                                                   \
    :: d_step { late_posts[pair(origin, target)] -> late_posts[pair(origin, target)]--;           \
                posts[post_word(origin, target)]++ }                                              \
    :: d_step { put[pair(origin, target)] -> assert(put[pair(origin, target)] == exposed[target]); \
                put[pair(origin, target)] = 0 }                                                   \
    :: d_step { late_completes[pair(origin, target)] && is_in_order(pair(origin, target)) ->      \
                late_completes[pair(origin, target)]--; completes[target]++ }

proctype network()
{
end:
    do
    deliver(0, 0)
    deliver(0, 1)
    deliver(1, 0)
    deliver(1, 1)
    od
}

inline start(target)
{
    if
    :: d_step { accesses(epoch, me, target) && posts[post_word(me, target)] > posts_used[post_word(me, target)] ->
                posts_used[post_word(me, target)]++ }
    :: !accesses(epoch, me, target)
    fi
}

inline complete(target)
{
    late_completes[pair(me, target)] = late_completes[pair(me, target)] + accesses(epoch, me, target)
}

proctype origin(byte me)
{
    byte epoch;
    for (epoch : 0 .. EPOCHS - 1) {
        start(0);
        start(1);
        d_step {
            put[pair(me, 0)] = (accesses(epoch, me, 0) -> epoch + 1 : put[pair(me, 0)]);
            put[pair(me, 1)] = (accesses(epoch, me, 1) -> epoch + 1 : put[pair(me, 1)])
        };
        d_step { complete(0); complete(1) }
    }
}

proctype target(byte me)
{
    byte epoch, completes_due;
    for (epoch : 0 .. EPOCHS - 1) {
        d_step {
            exposed[me] = epoch + 1;
            completes_due = completes_due + accesses(epoch, 0, me) + accesses(epoch, 1, me);
            late_posts[pair(0, me)] = late_posts[pair(0, me)] + accesses(epoch, 0, me);
            late_posts[pair(1, me)] = late_posts[pair(1, me)] + accesses(epoch, 1, me)
        };
        d_step { completes[me] >= completes_due -> exposed[me] = 0 }
    }
}

init
{
    atomic {
        select (graph : 0 .. 255);
        run network(); run origin(0); run origin(1); run target(0); run target(1)
    }
}
