/* The search through all of a program's runs, and the repetition of one. */
#ifndef EXPLORE_SEARCH_H
#define EXPLORE_SEARCH_H

#include <stddef.h>

/* Calls `report` before each run. Gives NULL if it was complete, or else why not. */
const char *search_all(size_t *runs, void (*report)(size_t runs));
void search_replay(const char *key);

#endif
