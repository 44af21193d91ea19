/* Reads other MPIs' options, parameters and variables as the options of Oriel that they stand for. */
#include "tools/mpiexec/foreign.h"

#include "tools/mpiexec/reader.h"
#include "tools/mpiexec/spellings.h"

#include <stdlib.h>
#include <string.h>

/* A --mca pair or a variable. Those of the command line are read first, and then in the order of the table.
 */
static struct setting {
    const char *text, *name, *value;
    bool inherited;
    const struct spelling *spelling;
} * settings;
static int setting_count;

static void (*take_own_option)(void);

static void obey(const struct spelling *spelling, const char *value, bool renamed)
{
    struct strings words = {0};
    strings_split(&words, spelling->own);
    for (int i = 0; i < words.count; i++) {
        const char *word = words.items[i], *mark = strchr(word, '%');
        if (mark)
            words.items[i] = text_format("%.*s%s%s", (int)(mark - word), word, value, mark + 1);
    }
    char **rest = reader.words;
    for (reader.words = words.items; reader.words && *reader.words;) {
        reader.name = *reader.words++;
        reader.option = renamed ? reader.name : reader.option;
        take_own_option();
    }
    reader.words = rest;
    if (spelling->remedy && words.count)
        strings_add(&reader.advice,
                    text_format("%s is obeyed in part: %s", reader.setting ? reader.setting : reader.option,
                                spelling->remedy));
    else if (spelling->remedy)
        reader_advise(value, spelling->remedy);
}

/* The first of a name stands. */
static void add_setting(struct setting setting)
{
    setting.spelling = *setting.value ? spellings_find(setting.name, setting.value) : NULL;
    for (int i = 0; i < setting_count; i++) {
        if (strcmp(settings[i].name, setting.name) != 0)
            continue;
        if (setting.spelling && !setting.inherited && reader.request->plan.program_count > 1 &&
            strcmp(settings[i].value, setting.value) != 0)
            strings_add(&reader.advice,
                        text_format("%s is ignored: %s holds for every program; --rankfile places "
                                    "and binds each rank",
                                    setting.text, settings[i].text));
        return;
    }
    settings = grow(settings, setting_count, sizeof *settings);
    settings[setting_count++] = setting;
}

static void take_parameter(void)
{
    const char *name = reader_take(), *value = reader_take(), *pair = text_format("%s %s", name, value);
    if (reader_is("pmixmca gpmixmca") || !text_matches(name, "[a-z]*") || !spellings_find(name, value))
        reader_advise(pair, "it is meant for another MPI");
    else
        add_setting((struct setting){text_format("%s %s", reader.option, pair), name, value, false, NULL});
}

bool foreign_take_option(void (*take_own)(void))
{
    if (reader_is("mca gmca omca gomca prtemca gprtemca pmixmca gpmixmca")) {
        take_parameter();
        return true;
    }
    const char *name = reader.name + (reader.name[1] == '-');
    const struct spelling *spelling = spellings_find(text_format("%.*s", (int)strcspn(name, "="), name),
                                                     reader.attached ? reader.attached : *reader.words);
    if (!spelling)
        return false;
    const char *value = spelling->values ? reader_take() : NULL, *unwanted = reader.attached;
    take_own_option = take_own;
    reader.attached = NULL;
    obey(spelling, value, false);
    reader.attached = unwanted;
    return true;
}

static void add_variables(const struct strings *environment, bool inherited)
{
    static const char *const families[] = {"OMPI_MCA_",  "PRTE_MCA_", "HYDRA_", "MPIEXEC_",
                                           "MPIR_CVAR_", "MPICH_",    "I_MPI_", "MV2_",
                                           "MVP_",       "UCX_",      NULL};
    for (int i = 0; i < environment->count; i++) {
        const char *text = environment->items[i];
        if (!text_starts_with_any(text, families) || !strchr(text, '='))
            continue;
        char *value = text_format("%s", text), *name = strsep(&value, "=");
        if (text_starts(name, "OMPI_MCA_") || text_starts(name, "PRTE_MCA_"))
            name += strlen("OMPI_MCA_");
        else if (text_starts(name, "MVP_"))
            name[2] = '2';
        /* A script saved with CRLF leaves a CR on each value. */
        for (char *end = value + strlen(value); end > value && strchr(" \t\r", end[-1]);)
            *--end = '\0';
        if (*name != '-')
            add_setting((struct setting){text_format("%s", text), name, value, inherited, NULL});
    }
}

static int compare_settings(const void *first, const void *second)
{
    const struct setting *a = first, *b = second;
    if (a->inherited != b->inherited || !a->spelling || !b->spelling)
        return 2 * (a->inherited - b->inherited) + !a->spelling - !b->spelling;
    return a->spelling == b->spelling ? strcmp(a->name, b->name) : a->spelling < b->spelling ? -1 : 1;
}

static bool is_strict(const struct setting *setting)
{
    return setting->inherited &&
           text_matches(setting->name, "HYDRA_HOST_FILE HYDRA_LAUNCHER_EXEC MPIEXEC_TIMEOUT");
}

static void read_setting(const void *context)
{
    const struct setting *setting = context;
    reader.option = setting->name;
    obey(setting->spelling, setting->value, !is_strict(setting));
}

void foreign_take_settings(void (*take_own)(void))
{
    const struct plan *plan = &reader.request->plan;
    take_own_option = take_own;
    for (int i = 0; i < plan->program_count; i++)
        add_variables(&plan->programs[i].environment, false);
    add_variables(&plan->exports, false);
    add_variables(&plan->environment, true);
    if (setting_count)
        qsort(settings, (size_t)setting_count, sizeof *settings, compare_settings);
    for (int i = 0; i < setting_count; i++)
        if (settings[i].spelling)
            reader_read_setting(settings[i].text, !is_strict(&settings[i]), read_setting, &settings[i]);
}
