/* Reads and searches a rank's facts. */
#include "tools/mpiexec/facts.h"

#include "tools/mpiexec/support.h"

#include <stdlib.h>
#include <string.h>

static struct fact parse_one(char *text)
{
#define FORM(word, numbers) [FACT_##word] = { #word, numbers }
    static const struct {
        const char *word;
        int numbers;
    } forms[FACT_UNKNOWN] = {FORM(send, 1),   FORM(match, 3),   FORM(operation, 0), FORM(collective, 6),
                             FORM(given, 1),  FORM(run, 1),     FORM(signature, 3), FORM(end, 0),
                             FORM(failed, 0), FORM(thread, 6),  FORM(transfer, 6),  FORM(other, 0),
                             FORM(counts, 3), FORM(message, 4), FORM(comm, 2),      FORM(window, 3),
                             FORM(group, 3),  FORM(member, 2),  FORM(target, 8),    FORM(at, 0),
                             FORM(sibling, 2)};
    const size_t length = strcspn(text, " ");
    struct fact fact = {0};
    while (fact.kind < FACT_UNKNOWN &&
           (strlen(forms[fact.kind].word) != length || !text_starts(text, forms[fact.kind].word)))
        fact.kind++;
    text += length;
    for (int i = 0; fact.kind < FACT_UNKNOWN && i < forms[fact.kind].numbers; i++)
        fact.numbers[i] = (int64_t)strtoull(text, &text, 10);
    fact.text = text_make_printable(text + (*text == ' '));
    return fact;
}

struct facts facts_parse(const char *data, size_t size)
{
    struct facts facts = {.data = memcpy(allocate(size + 1, 1), data, size)};
    int count = 0;
    for (char *at = facts.data; at < facts.data + size; at += strlen(at) + 1) {
        facts.items = grow(facts.items, count, sizeof *facts.items);
        facts.items[count] = parse_one(at);
        count += facts.items[count].kind != FACT_UNKNOWN;
    }
    facts.items = grow(facts.items, count, sizeof *facts.items);
    facts.items[count].kind = FACT_UNKNOWN;
    return facts;
}

void facts_free(struct facts *facts)
{
    free(facts->items);
    free(facts->data);
    *facts = (struct facts){0};
}

bool facts_equal(const struct fact *left, const struct fact *right)
{
    for (; left->kind == right->kind && left->kind != FACT_UNKNOWN; left++, right++)
        if (memcmp(left->numbers, right->numbers, sizeof left->numbers) != 0)
            return false;
    return left->kind == right->kind;
}

const struct fact *fact_find(const struct fact *from, enum fact_kind kind, int count, const int64_t *numbers)
{
    for (; from && from->kind != FACT_UNKNOWN; from++)
        if (from->kind == kind &&
            (!count || !memcmp(from->numbers, numbers, (size_t)count * sizeof *numbers)))
            return from;
    return NULL;
}

const struct fact *fact_next(const struct fact *from, enum fact_kind kind)
{
    return fact_find(from, kind, 0, NULL);
}

int fact_group_size(const struct fact *owner)
{
    return owner[1].kind == FACT_group ? (int)owner[1].group.size : 0;
}

int fact_member(const struct fact *owner, int index)
{
    if (owner[2].kind == FACT_member)
        return (int)owner[2 + index].numbers[1];
    return (int)(owner[1].group.first + index * owner[1].group.stride);
}

const struct fact *fact_next_target(const struct fact *previous)
{
    const struct fact *next = previous + 1;
    while (next->kind == FACT_group || next->kind == FACT_member)
        next++;
    return next->kind == FACT_target ? next : NULL;
}

const struct fact *fact_target(const struct fact *window, int peer)
{
    const struct fact *target = window;
    while (target && (target = fact_next_target(target)) && target->target.peer != peer)
        continue;
    return target;
}
