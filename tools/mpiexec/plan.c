/* A plan on the wire: a series of fields, each ended by NUL, with numbers in decimal. */
#include "tools/mpiexec/plan.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* One walk over the plan serves both directions. It writes to `output`, or reads if that is NULL. */
struct codec {
    struct evbuffer *output;
    const char *data;
    size_t left;
    bool broken;
};

static const char *read_field(struct codec *codec)
{
    const char *field = codec->data, *end = codec->broken ? NULL : memchr(field, 0, codec->left);
    if (!end) {
        codec->broken = true;
        return "";
    }
    codec->left -= (size_t)(end + 1 - field);
    codec->data = end + 1;
    return field;
}

static void code_text(struct codec *codec, char **text)
{
    if (codec->output)
        evbuffer_add(codec->output, *text ? *text : "", *text ? strlen(*text) + 1 : 1);
    else
        *text = text_format("%s", read_field(codec));
}

static void code_number(struct codec *codec, int *number, int least, int most)
{
    if (codec->output) {
        evbuffer_add_printf(codec->output, "%d%c", *number, 0);
        return;
    }
    long value = most < least ? -1 : text_number(read_field(codec), most);
    codec->broken |= value < least;
    *number = codec->broken ? 0 : (int)value;
}

/* Every item takes a byte, so a count is believed only as far as the bytes go. */
static void code_count(struct codec *codec, int *count, int least, int most)
{
    code_number(codec, count, least, codec->left < (size_t)most ? (int)codec->left : most);
}

static void code_strings(struct codec *codec, struct strings *strings, int least)
{
    int count = strings->count;
    code_count(codec, &count, least, INT_MAX);
    for (int i = 0; i < count && !codec->broken; i++)
        if (codec->output)
            code_text(codec, &strings->items[i]);
        else
            strings_add(strings, read_field(codec));
}

static void code_plan(struct codec *codec, struct plan *plan)
{
    code_text(codec, &plan->name);
    code_text(codec, &plan->directory);
    code_strings(codec, &plan->environment, 0);
    code_strings(codec, &plan->exports, 0);
    code_strings(codec, &plan->hosts, 1);
    code_count(codec, &plan->program_count, 1, RANKS_MAX);
    code_count(codec, &plan->size, 1, RANKS_MAX);
    if (!codec->output) {
        plan->programs = allocate((size_t)plan->program_count, sizeof *plan->programs);
        plan->ranks = allocate((size_t)plan->size, sizeof *plan->ranks);
    }
    for (int i = 0; i < plan->program_count; i++) {
        code_strings(codec, &plan->programs[i].arguments, 1);
        code_strings(codec, &plan->programs[i].environment, 0);
        code_text(codec, &plan->programs[i].directory);
    }
    for (int rank = 0; rank < plan->size; rank++) {
        code_number(codec, &plan->ranks[rank].host, 0, plan->hosts.count - 1);
        code_number(codec, &plan->ranks[rank].program, 0, plan->program_count - 1);
    }
    code_number(codec, &plan->universe_size, 1, INT_MAX);
    code_number(codec, &plan->input_rank, 0, plan->size);
    code_number(codec, &plan->terminal, 0, 1);
    code_number(codec, &plan->map_by, 0, LEVEL_COUNT - 1);
    code_number(codec, &plan->bind_to, 0, LEVEL_COUNT - 1);
    code_number(codec, &plan->width, 0, RANKS_MAX);
    code_number(codec, &plan->domain_ranks, 0, RANKS_MAX);
    code_number(codec, &plan->rank_by, 0, LEVEL_COUNT - 1);
    code_number(codec, &plan->hwthreads, 0, 1);
    code_text(codec, &plan->cpu_set);
    code_strings(codec, &plan->places, 0);
    code_number(codec, &plan->places_by_rank, 0, 1);
    code_text(codec, &plan->memory_nodes);
    code_number(codec, &plan->interleaved, 0, 1);
    code_number(codec, &plan->merged, 0, 1);
    code_number(codec, &plan->report_bindings, 0, 1);
    code_number(codec, &plan->patience, 0, INT_MAX);
}

void plan_encode(const struct plan *plan, struct evbuffer *buffer)
{
    struct plan copy = *plan;
    code_plan(&(struct codec){.output = buffer, .data = ""}, &copy);
}

bool plan_decode(struct plan *plan, const char *data, size_t size)
{
    struct codec codec = {.data = data, .left = size, .broken = !size};
    *plan = (struct plan){0};
    code_plan(&codec, plan);
    return !codec.broken && !codec.left;
}

void plan_free(struct plan *plan)
{
    for (int i = 0; i < plan->program_count; i++) {
        strings_free(&plan->programs[i].arguments);
        strings_free(&plan->programs[i].environment);
        free(plan->programs[i].directory);
    }
    strings_free(&plan->environment);
    strings_free(&plan->exports);
    strings_free(&plan->hosts);
    strings_free(&plan->places);
    free(plan->cpu_set);
    free(plan->memory_nodes);
    free(plan->programs);
    free(plan->ranks);
    free(plan->directory);
    free(plan->name);
}
