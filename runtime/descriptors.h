/* Keeps what Oriel and its dependencies open off descriptors 0 to 2, and from programs that a rank runs. */
#pragma once

#include <stdbool.h>

/* These go round code that opens descriptors, and may nest. In between, those of 0 to 2 that are closed have
 * a stand-in, which can be neither read nor written. It must stay if more will be opened unasked. */
int *descriptors_guard(void);
void descriptors_settle(int *guard, bool more_will_open);

/* For the result of one call, such as open: gives a descriptor above 2 instead, or passes a failure on. */
int descriptors_lift(int descriptor);

/* The next one above that, which exec would leave open; or -1. */
int descriptors_next_inherited(int descriptor);
