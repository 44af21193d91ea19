/* The transport as a whole: its start and finish, and where peers are. */
#pragma once

#include "transport/am.h"
#include "transport/progress.h"

/* Collective over the job. The finish delivers what is unsent, waits for all ranks and closes. */
void transport_start(void);
void transport_finish(void);

bool transport_has_started(void);
bool transport_is_local(int peer);

/* am_mark, once all that am_send has copied is on its way. It may wait, so it is not for handlers. */
uint64_t transport_mark(int peer);
/* Ends a peer's sleep, after we changed memory that it may be waiting on. Needs no lock. */
void transport_wake(int peer);
/* The same for what one of its services waits on. */
void transport_wake_helper(int peer);
