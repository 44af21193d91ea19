/* Reads the ORIEL_* environment variables. */
#include "runtime/settings.h"

#include "runtime/runtime.h"

#include <errno.h>
#include <stdlib.h>

static const struct {
    const char *name, *fallback;
} table[] = {
#define SETTING_ENTRY(name, fallback, meaning) {"ORIEL_" #name, fallback},
    SETTINGS(SETTING_ENTRY)};

const char *setting_text(enum setting setting)
{
    const char *value = getenv(table[setting].name);
    return value && *value ? value : table[setting].fallback;
}

long setting_number(enum setting setting, long most)
{
    const char *text = setting_text(setting);
    if (!text)
        return 0;
    char *end;
    errno = 0;
    long value = strtol(text, &end, 10);
    if (errno || *end || value < 0 || value > most)
        runtime_fatal("%s is '%s', but must be a whole number from 0 to %ld", table[setting].name, text,
                      most);
    return value;
}
