/* Reads the ORIEL_* environment variables. */
#include "runtime/settings.h"

#include "runtime/runtime.h"

static const struct {
    const char *name, *fallback;
} table[] = {
#define SETTING_ENTRY(name, fallback, meaning) {"ORIEL_" #name, fallback},
    SETTINGS(SETTING_ENTRY)};

static struct {
    bool is_set;
    char text[SETTING_TEXT_MOST];
} written[SETTING_KINDS];

bool setting_write(enum setting setting, const char *text)
{
    const size_t length = strnlen(text, SETTING_TEXT_MOST);
    if (length == SETTING_TEXT_MOST)
        return false;
    memcpy(written[setting].text, text, length + 1);
    return written[setting].is_set = true;
}

const char *setting_text(enum setting setting)
{
    const char *value = written[setting].is_set ? written[setting].text : getenv(table[setting].name);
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
