/* Other MPIs' options, parameters and variables, and what each is in Oriel. */
#ifndef MPIEXEC_SPELLINGS_H
#define MPIEXEC_SPELLINGS_H

/* Names and values are lists of shell patterns, which spaces separate. */
struct spelling {
    const char *names;  /* -option, Open MPI's parameter, or VARIABLE */
    const char *values; /* NULL for an option without one, or a setting that is true */
    const char *own;    /* Oriel's options, with % for the value */
    const char *remedy; /* for what they do not cover, or NULL */
};

/* The first that fits, or NULL. An option has one dash, and its value may be NULL. */
const struct spelling *spellings_find(const char *name, const char *value);
/* As the rows of a table in Markdown. */
void spellings_print(void);

#endif
