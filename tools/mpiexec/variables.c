/* The options that set the ranks' variables, or keep mpiexec's from them. */
#include "tools/mpiexec/variables.h"

#include "tools/mpiexec/reader.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What a login or the batch system would give a rank in any case, and the settings that all ranks must share.
 */
static const char always_inherited[] = "PATH,LD_LIBRARY_PATH,PWD,HOME,USER,LOGNAME,SHELL,PYTHONUNBUFFERED,"
                                       "ORIEL_*,FI_*,SLURM*,SLINGSHOT_*,*_VISIBLE_DEVICES";

static const char *exports_separator = ";";

static void assign(struct strings *environment, const char *name, const char *value)
{
    if (!*name || *name == '-')
        reader_refuse("%s needs the name of a variable, not '%s'", reader.option, name);
    /* Another MPI's setting yields to an option, and to a setting of Oriel's or libfabric's own. */
    if (reader.setting && (strings_lookup(environment, name) ||
                           (text_matches(name, "ORIEL_* FI_*") && getenv(name) && *getenv(name))))
        return;
    strings_assign(environment, text_format("%s=%s", name, value));
}

void variables_export(const char *name, const char *value)
{
    assign(&reader.request->plan.exports, name, value);
}

static const char *lookup(const struct strings *environment, const char *name)
{
    const char *value = strings_lookup(environment, name);
    value = value ? value : strings_lookup(&reader.request->plan.exports, name);
    return value ? value : getenv(name);
}

const char *variables_lookup(const char *name)
{
    return lookup(&reader.request->plan.programs[0].environment, name);
}

/* NAME=VALUE; or NAME VALUE, as MPICH has it; or Open MPI's NAME or PREFIX*, which pass on our own values. */
static void take_variable(struct strings *environment, const char *text, bool two_words)
{
    char *value = text_format("%s", text), *name = strsep(&value, "=");
    const char *given = value ? value : two_words ? reader_take() : getenv(name);
    if (given || *name == '-')
        assign(environment, name, given);
    for (char **item = environ; !given && strchr(name, '*') && *item; item++)
        if (!fnmatch(name, *item, 0) && strchr(*item, '='))
            take_variable(environment, *item, false);
}

/* NAME[SEPARATOR] VALUE. */
static void extend_variable(struct strings *environment, const char *text, bool in_front)
{
    char *separator = text_format("%s", text), *name = strsep(&separator, "[");
    const char *added = reader_take(), *old = lookup(environment, name);
    assign(environment, name,
           old && *old ? text_format("%s%c%s", in_front ? added : old, separator ? *separator : ':',
                                     in_front ? old : added)
                       : added);
}

static void add_patterns(const char **list, const char *patterns)
{
    *list = text_format("%s,%s", *list ? *list : "", patterns);
}

bool variables_take_option(void)
{
    struct request *request = reader.request;
    int last = request->plan.program_count - 1;
    struct strings *of_job = &request->plan.exports, *of_program = &request->plan.programs[last].environment;
    if (reader_is("env genv")) {
        take_variable(reader_is("env") ? of_program : of_job, reader_take(), true);
    } else if (reader_is("x")) {
        take_variable(last ? of_program : of_job, reader_take(), false);
    } else if (reader_is("exports-separator")) {
        exports_separator = reader_take();
    } else if (reader_is("exports")) {
        for (char *rest = text_format("%s", reader_take()), *item; (item = strsep(&rest, exports_separator));)
            take_variable(of_job, item, false);
    } else if (reader_is("prepend-env append-env")) {
        extend_variable(last ? of_program : of_job, reader_take(), reader_is("prepend-env"));
    } else if (reader_is("path")) {
        extend_variable(of_program, "PATH", true);
    } else if (reader_is("unset-env")) {
        add_patterns(&request->withheld, reader_take());
    } else if (reader_is("envlist")) {
        add_patterns(&request->demands[last].inherited, reader_take());
    } else if (reader_is("genvlist")) {
        add_patterns(&request->inherited, reader_take());
    } else if (reader_is("envnone")) {
        request->demands[last].bare = true;
    } else if (reader_is("genvnone genvall")) {
        if (reader_may(SUBJECT_INHERITANCE))
            request->bare = reader_is("genvnone");
    } else {
        return false;
    }
    return true;
}

static bool is_listed(const char *name, const char *list)
{
    char *copy = text_format("%s", list ? list : ""), *rest = copy, *pattern;
    while ((pattern = strsep(&rest, ", ")) && fnmatch(pattern, name, 0))
        continue;
    free(copy);
    return pattern;
}

void variables_withhold(void)
{
    const struct request *request = reader.request;
    const struct plan *plan = &request->plan;
    for (int i = 0; i < plan->program_count; i++) {
        const char *own = request->demands[i].inherited;
        bool bare = request->bare || request->demands[i].bare;
        struct strings *environment = &plan->programs[i].environment;
        for (char **item = environ; (bare || request->withheld) && *item; item++) {
            char *name = text_format("%.*s", (int)strcspn(*item, "="), *item);
            bool inherited = !bare || is_listed(name, own) || is_listed(name, request->inherited) ||
                             is_listed(name, always_inherited);
            if ((!inherited || is_listed(name, request->withheld)) && !strings_lookup(environment, name) &&
                !strings_lookup(&plan->exports, name))
                strings_add(environment, name);
            free(name);
        }
    }
}
