/* The link over a software provider, where system calls cost more than copies. Operations share ordered
 * packets, and the target's handler applies them or holds them. Only long blocks take the fabric's reads and
 * writes, which nothing can hold and no packet is ordered behind. */
#ifndef ORIEL_LINK_STREAM_H
#define ORIEL_LINK_STREAM_H

#include "transport/link/state.h"

link_kind stream_carry;
/* After a local completion, with which a program may be done with its operations. */
void stream_push_now_and_then(struct link *link);

#endif
