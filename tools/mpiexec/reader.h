/* Reads options and their values, from the command line or from what a variable stands for. */
#ifndef MPIEXEC_READER_H
#define MPIEXEC_READER_H

#include "tools/mpiexec/request.h"

/* What options compete for. The command line is read first, and the first source that touches one keeps it.
 */
enum subject {
    SUBJECT_HOSTS,
    SUBJECT_SPREAD, /* of the ranks over the hosts */
    SUBJECT_OVERSUBSCRIPTION,
    SUBJECT_LOCAL_HOST,
    SUBJECT_MAPPING,
    SUBJECT_RANKING,
    SUBJECT_BINDING,
    SUBJECT_CPU_SET,
    SUBJECT_MEMORY,
    SUBJECT_BATCH_SYSTEM,
    SUBJECT_LAUNCHER,
    SUBJECT_SSH,
    SUBJECT_SSH_ARGUMENTS,
    SUBJECT_INHERITANCE,
    SUBJECT_FILES,
    SUBJECT_TIMEOUT,
    SUBJECT_UNIVERSE,
    SUBJECT_COUNT
};

extern struct reader {
    struct request *request;
    char **words;         /* those not read yet */
    const char *name;     /* of the option, in Oriel's spelling */
    const char *option;   /* what a complaint calls it */
    const char *attached; /* the value of --option=value, until it is taken */
    const char *setting;  /* the variable or --mca pair being read; NULL on the command line */
    bool lenient;         /* the setting is one that must not stop the job */
    struct strings advice;
} reader;

/* Whether the option is one of a list that spaces separate. */
bool reader_is(const char *names);
const char *reader_take(void);
long reader_number(const char *text, long least, long most);
int reader_count(const char *text);
char *reader_path(const char *path);
/* Claims the subject. False if an earlier source has. */
bool reader_may(enum subject subject);
/* Fatal, unless it is within a lenient reader_read_setting. */
_Noreturn void reader_refuse(const char *format, ...) PRINTF(1);
/* Notes that the option with this value, which may be NULL, is not obeyed. */
void reader_advise(const char *value, const char *remedy);
/* Those noted since the last call, unless -q is given. */
void reader_print_advice(void);
/* For what turns out to be impossible. True, with advice, if a lenient setting has the subject. */
bool reader_overrule(enum subject subject, const char *complaint);
/* Calls `read` as a source of its own. If that is lenient, a refusal undoes it and becomes advice. */
void reader_read_setting(const char *setting, bool lenient, void (*read)(const void *), const void *context);

#endif
