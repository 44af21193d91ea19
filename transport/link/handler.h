/* The target's side of the way by active messages. */
#pragma once

#include "transport/link/state.h"

/* What the floor above does for an origin's link_call, as a handler. If it returns true, that origin's later
 * entries are held until link_resume. */
typedef bool link_callee(struct link_set *set, int origin, uint64_t argument);

void handler_start(link_callee *callee);
/* Handles what was held, until a call holds it again. */
void link_resume(struct link_set *set, int origin);
/* Handles the calls that came before the set was connected. */
void handler_resume_early(struct link_set *set);
