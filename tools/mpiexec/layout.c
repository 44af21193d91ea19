/* The options that say where ranks run and how they are bound. */
#include "tools/mpiexec/layout.h"

#include "tools/mpiexec/binding.h"
#include "tools/mpiexec/places.h"
#include "tools/mpiexec/reader.h"
#include "tools/mpiexec/variables.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

static struct request *request;
static struct plan *plan;

void layout_require_slots(const struct host_list *list)
{
    for (int i = 0; i < list->count; i++)
        if (list->entries[i].slots)
            return;
    if (reader.lenient)
        reader_refuse("the hosts have no slots; give them some");
}

void layout_add_hosts(struct host_list *list, const char *text)
{
    char *complaint = hosts_parse_list(list, text);
    if (complaint)
        reader_refuse("%s: %s", reader.option, complaint);
    layout_require_slots(list);
}

void layout_add_file(struct host_list *list, const char *path, enum hosts_format format)
{
    size_t size;
    int line, before = list->count;
    char *text, *complaint = text_read_file(path, &text, &size);
    if (complaint)
        reader_refuse("%s", complaint);
    if ((complaint = hosts_parse_file(list, format, text, size, &line)))
        reader_refuse("%s:%d: %s", path, line, complaint);
    if (list->count == before)
        reader_refuse("%s: no host is named", path);
    free(text);
    layout_require_slots(list);
    while (before < list->count && !list->entries[before].unheeded)
        before++;
    if (before < list->count)
        strings_add(&reader.advice,
                    text_format("%s: binding=, ifhn= and port= are ignored: give --bind-to, -iface "
                                "or --ssh 'ssh -p PORT'",
                                path));
}

/* UNSTATED if it is none. */
static int find_level(const char *name)
{
    static const char *const names[LEVEL_COUNT] = {"default",
                                                   "none machine board",
                                                   "hwthread hwthreads hwt thread rr",
                                                   "core cores",
                                                   "l1 l1cache l1[diu]cache",
                                                   "l2 l2cache l2[diu]cache",
                                                   "l3 l3cache l3[diu]cache",
                                                   "numa numanode",
                                                   "socket sock package pack"};
    int level = LEVEL_COUNT - 1;
    while (level != UNSTATED && !text_matches(name, names[level]))
        level--;
    return level;
}

static int level_named(const char *name)
{
    if (find_level(name) == UNSTATED)
        reader_refuse("%s does not know '%s'; see --help", reader.option, name);
    return find_level(name);
}

static char *checked_place(const char *place)
{
    if (!places_valid(place))
        reader_refuse("%s takes processors such as 0-3,8, not '%.80s'", reader.option, place);
    return text_format("%s", place);
}

static void set_cpu_set(const char *place)
{
    if (reader_may(SUBJECT_CPU_SET))
        plan->cpu_set = checked_place(place);
}

/* One place for each processor of the list. */
static void add_each_place(const char *place)
{
    struct place_range range = {0};
    for (const char *rest = place; places_next(&rest, &range);) {
        if (range.last == PLACES_ALL || range.excluded || plan->places.count > RANKS_MAX)
            reader_refuse("%s needs each processor's number, not '%.80s'", reader.option, place);
        for (int number = range.first; number <= range.last; number++)
            strings_add(&plan->places, range.package != UNSTATED ? text_format("%d:%d", range.package, number)
                                       : range.physical          ? text_format("p%d", number)
                                                                 : text_format("%d", number));
    }
}

static char *list_of_mask(const char *mask)
{
    char *list = NULL;
    hwloc_bitmap_t set = hwloc_bitmap_alloc();
    if (!hwloc_bitmap_taskset_sscanf(set, mask))
        hwloc_bitmap_list_asprintf(&list, set);
    hwloc_bitmap_free(set);
    return list ? list : "";
}

/* Each family has its own way to list the processors of a host's ranks, all in the kernel's numbers. */
static void take_places(const char *kind, char *list)
{
    if (text_matches(kind, "each")) {
        add_each_place(checked_place(text_format("p%s", list)));
        return;
    }
    for (char *item; (item = strsep(&list, text_matches(kind, "list") ? ":" : ","));) {
        if (text_matches(kind, "mask"))
            item = list_of_mask(strtok(item, "[] ") ? item + strspn(item, "[] ") : "");
        for (char *sign; (sign = strpbrk(item, "+_"));)
            *sign = ',';
        strings_add(&plan->places, checked_place(text_format("p%s", item)));
    }
}

static void set_width(const char *text)
{
    /* An earlier source that binds to cores or threads has left their number open. */
    if (!reader_may(SUBJECT_BINDING) &&
        (plan->width || (plan->bind_to != LEVEL_CORE && plan->bind_to != LEVEL_HWTHREAD)))
        return;
    const char *threads = variables_lookup("OMP_NUM_THREADS");
    if (!text_matches(text, "omp"))
        plan->width = reader_count(text);
    else if (threads && *threads)
        plan->width = reader_count(text_format("%.*s", (int)strcspn(threads, ", "), threads));
    else
        plan->bind_to = LEVEL_DEFAULT;
}

/* Where nothing else binds, ranks keep their equal shares and only go round the objects. */
static void share_cores(void)
{
    if (plan->bind_to == LEVEL_DEFAULT && !plan->width && reader_may(SUBJECT_RANKING)) {
        plan->rank_by = plan->map_by;
        plan->map_by = LEVEL_DEFAULT;
    }
}

static void take_modifiers(char *rest)
{
    for (char *word; (word = strsep(&rest, ":,"));)
        if (text_matches(word, "pe=*"))
            set_width(word + strlen("pe="));
        else if (text_matches(word, "omp [0-9]*"))
            set_width(word);
        else if (text_matches(word, "?(no)oversub*"))
            request->within_slots |= reader_may(SUBJECT_OVERSUBSCRIPTION) && text_matches(word, "no*");
        else if (text_matches(word, "nolocal"))
            request->not_here |= reader_may(SUBJECT_LOCAL_HOST);
        else if (text_matches(word, "hwtcpus"))
            plan->hwthreads = true;
        else if (text_matches(word, "report"))
            plan->report_bindings = true;
        else if (text_matches(word, "ordered"))
            request->ordered |= reader_may(SUBJECT_BINDING);
        else if (text_matches(word, "share"))
            share_cores();
        else if (text_matches(word, "span"))
            request->map_spans |= !request->per_host && reader_may(SUBJECT_SPREAD);
        else if (*word && !text_matches(word, "overload* no-overload if-supported corecpus ?(no)inherit "
                                              "compact platform"))
            reader_refuse("%s does not know the modifier '%s'", reader.option, word);
}

/* Every host is taken to have as many such objects as this one. */
static void set_ranks_per_object(int ranks, const char *name)
{
    int level = text_matches(name, "node") ? LEVEL_NONE : level_named(name);
    if (!reader_may(SUBJECT_SPREAD))
        return;
    long per_host = (long)ranks * (level == LEVEL_NONE ? 1 : binding_count(level));
    request->per_host = per_host < RANKS_MAX ? (int)per_host : RANKS_MAX;
    if (level != LEVEL_NONE && reader_may(SUBJECT_MAPPING)) {
        plan->map_by = level;
        plan->domain_ranks = ranks;
    }
}

static void set_rank_file(const char *path)
{
    if (!reader_may(SUBJECT_SPREAD))
        return;
    request->rank_file = (struct host_list){0};
    layout_add_file(&request->rank_file, path, HOSTS_RANKS);
    plan->places_by_rank = reader_may(SUBJECT_BINDING);
    reader_may(SUBJECT_CPU_SET);
}

/* Cuts the modifier file=PATH out of the others. NULL if there is none. */
static const char *cut_file(char **modifiers)
{
    char *start = *modifiers ? strcasestr(*modifiers, "file=") : NULL, *rest = start;
    if (!start)
        return NULL;
    const char *path = strsep(&rest, ":") + strlen("file=");
    *start = '\0';
    *modifiers = text_format("%s%s", *modifiers, rest ? rest : "");
    return path;
}

static void take_mapping(void)
{
    char *rest = text_format("%s", reader_take()), *name = strsep(&rest, ":");
    if (*name && !reader_may(SUBJECT_MAPPING))
        return;
    const char *file = text_matches(name, "rankfile seq") ? cut_file(&rest) : NULL;
    if (text_matches(name, "ppr")) {
        int ranks = reader_count(rest ? strsep(&rest, ":") : "");
        set_ranks_per_object(ranks, rest ? strsep(&rest, ":") : "");
    } else if (text_matches(name, "pe-list=*")) {
        set_cpu_set(name + strlen("pe-list="));
    } else if (text_matches(name, "rankfile")) {
        if (!file)
            reader_refuse("%s rankfile needs :file=FILE", reader.option);
        set_rank_file(file);
    } else if (text_matches(name, "seq")) {
        request->one_per_mention |= reader_may(SUBJECT_SPREAD);
        if (file && reader_may(SUBJECT_HOSTS))
            layout_add_file(&request->hosts, file, HOSTS_PLAIN);
    } else if (text_matches(name, "node slot")) {
        if (reader_may(SUBJECT_SPREAD) && text_matches(name, "node"))
            request->map_stride = 1;
    } else if (*name && level_named(name) != LEVEL_NONE) {
        plan->map_by = level_named(name);
    }
    take_modifiers(rest);
}

static void take_binding(void)
{
    char *rest = text_format("%s", reader_take()), *name = strsep(&rest, ":");
    if (!reader_may(SUBJECT_BINDING))
        return;
    plan->places = (struct strings){0};
    if (rest && text_matches(name, "user list each mask")) {
        plan->bind_to = LEVEL_DEFAULT;
        reader_may(SUBJECT_CPU_SET); /* so that no later setting narrows the list */
        take_places(name, rest);
        return;
    }
    plan->bind_to = text_matches(name, "cpu-list cpulist cpuset") ? LEVEL_DEFAULT : level_named(name);
    take_modifiers(rest);
}

static void take_ranking(void)
{
    const char *value = reader_take();
    char *modifier = text_format("%s", value), *name = strsep(&modifier, ":");
    bool known = text_matches(name, "slot node fill span") || find_level(name) != UNSTATED;
    if (!known || (modifier && !text_matches(modifier, "span fill"))) {
        reader_advise(value, "give slot, node, fill, span or a level");
    } else if (reader_may(SUBJECT_RANKING)) {
        request->rank_stride = text_matches(name, "node") ? 1 : STRIDE_ALL;
        request->rank_spans = text_matches(value, "span *:span");
        plan->rank_by = text_matches(value, "fill *:fill") ? LEVEL_HWTHREAD
                        : find_level(name) > LEVEL_NONE    ? find_level(name)
                                                           : LEVEL_DEFAULT;
    }
}

static void take_memory_policy(void)
{
    const char *value = reader_take(), *nodes = strchr(value, ':');
    if (text_matches(value, "none firsttouch")) {
        reader_may(SUBJECT_MEMORY);
    } else if (!text_matches(value, "bind:[0-9]* interleave:[0-9]*") || !places_valid(nodes + 1)) {
        reader_advise(value, "give bind:NODES or interleave:NODES, or run numactl in front of the program");
    } else if (reader_may(SUBJECT_MEMORY)) {
        plan->memory_nodes = text_format("%s", nodes + 1);
        plan->interleaved = text_matches(value, "interleave:*");
    }
}

bool layout_take_option(void)
{
    request = reader.request;
    plan = &request->plan;
    if (reader_is("hosts hostfile f")) {
        const char *value = reader_take();
        if (reader_may(SUBJECT_HOSTS) && reader_is("hosts"))
            layout_add_hosts(&request->hosts, value);
        else if (reader_may(SUBJECT_HOSTS))
            layout_add_file(&request->hosts, value, HOSTS_PLAIN);
    } else if (reader_is("N ppn")) {
        set_ranks_per_object(reader_count(reader_take()), "node");
    } else if (reader_is("rankfile")) {
        set_rank_file(reader_take());
    } else if (reader_is("map-by")) {
        take_mapping();
    } else if (reader_is("rank-by")) {
        take_ranking();
    } else if (reader_is("bind-to")) {
        take_binding();
    } else if (reader_is("cpu-set")) {
        set_cpu_set(reader_take());
    } else if (reader_is("membind")) {
        take_memory_policy();
    } else if (reader_is("report-bindings")) {
        plan->report_bindings = true;
    } else {
        return false;
    }
    return true;
}

void layout_finish(void)
{
    request = reader.request;
    plan = &request->plan;
    if (plan->hwthreads && !plan->bind_to)
        plan->bind_to = LEVEL_HWTHREAD;
    if (request->ordered && plan->cpu_set) {
        add_each_place(plan->cpu_set);
        request->per_host =
            request->per_host || request->hosts.count ? request->per_host : plan->places.count;
        plan->cpu_set = NULL;
    }
    if (request->map_spans && plan->map_by)
        request->map_stride = binding_count(plan->map_by);
    if (request->rank_spans) {
        plan->rank_by = plan->rank_by ? plan->rank_by : plan->map_by;
        request->rank_stride = binding_count(plan->rank_by);
    }
}
