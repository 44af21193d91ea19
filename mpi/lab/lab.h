/* The race checker, weak mode and the tracer, which a run switches on through its settings. */
#pragma once

/* Before transport_start. */
void lab_start(void);
/* Before transport_finish, and collective over the job; and after it. */
void lab_conclude(void);
void lab_finish(void);

/* Calls from this code, a language binding's, are put down to its caller. */
void lab_look_past(const void *start, const void *end);
