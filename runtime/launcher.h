/* What Oriel's own mpiexec and its ranks agree on beyond PMIx. */
#pragma once

#include <sched.h>

/* The names of mpiexec's jobs start with this. */
#define LAUNCHER_JOB_PREFIX "oriel-"
/* A job key. Its value is the struct launcher_processors that the job may use on this host. */
#define LAUNCHER_KEY_PROCESSORS "oriel.processors"
/* A job key: this host's name in the plan, since PMIx knows it only by a number. */
#define LAUNCHER_KEY_HOST "oriel.hostname"
/* PMIx_Lookup of this key returns when all ranks of the host have asked. PMIx fails a fence if a peer closes
 * its connection meanwhile, even a peer that finished properly and is about to join again. */
#define LAUNCHER_KEY_ALL_JOINED "oriel.joined"

/* The stack of each thread that mpiexec or the library starts. */
enum { LAUNCHER_THREAD_STACK = 8 << 20 };

/* A spawned job's name is the first job's, this, and a number. */
#define LAUNCHER_SPAWNED_MARK '+'

/* PMIx_Lookup of this key asks mpiexec the question that a directive of the same key holds: a verb and its
 * fields, each ended by NUL. The answer is a string that starts with '+', or with '-' for why not. */
#define LAUNCHER_KEY_QUESTION "oriel.question"
/* A directory, and then pairs: a program's number of ranks, each of its words, and its hints' keys and
 * values. The answer is the port that the children have opened. Hints whose keys start with a blank are left
 * out. */
#define LAUNCHER_SPAWN "spawn"
#define LAUNCHER_PROGRAM " program"
#define LAUNCHER_WORD " word"
/* These have two fields, which may be empty. */
#define LAUNCHER_FIND_PARENTS "find parents" /* gives the address to listen on for them, or "" for any */
#define LAUNCHER_CALL_PARENTS "call parents" /* a port */
#define LAUNCHER_PUBLISH "publish"           /* a service and its port */
#define LAUNCHER_UNPUBLISH "unpublish"       /* the same */
#define LAUNCHER_LOOK_UP "look up"           /* a service; gives its port */
#define LAUNCHER_FINDING "finding"           /* a key whose first line is its kind, and its text */

/* The first field starts with this, and the fields are facts about the rank: see tools/mpiexec/facts.h. */
#define LAUNCHER_FACTS "!"
#define LAUNCHER_EVENT_INQUIRY (PMIX_EXTERNAL_ERR_BASE - 1) /* mpiexec asks for them */
enum { LAUNCHER_RUNS_NAMED = 4 };

/* An affinity mask as wide as Linux's largest. */
struct launcher_processors {
    cpu_set_t mask[8192 / CPU_SETSIZE];
};

/* An abort's code as an exit status, which has 8 bits: a failure never becomes a success. */
static inline int launcher_exit_status(int code)
{
    return code && !(code & 255) ? 1 : code & 255;
}
