/* Parses lists of hosts. Every name passes through add_host, which keeps options and shell syntax out. */
#include "tools/mpiexec/hosts.h"

#include "tools/mpiexec/places.h"
#include "tools/mpiexec/plan.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <ifaddrs.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { NAME_MAX_LENGTH = 255 };

#define BLANKS " \t\v\f\r\n"

static bool is_ipv6(const char *text)
{
    struct in6_addr address;
    return inet_pton(AF_INET6, text, &address) == 1;
}

static char *check_name(const char *name)
{
    if (!*name)
        return text_format("a host name is missing");
    if (strlen(name) > NAME_MAX_LENGTH)
        return text_format("a host name is longer than %d characters", NAME_MAX_LENGTH);
    const char *user_end = strrchr(name, '@');
    if (*name == '-' || (user_end && (user_end[1] == '-' || !user_end[1])))
        return text_format("'%s' is not a host name, which starts with a letter or a digit", name);
    for (const char *c = is_ipv6(name) ? "" : name; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("._-@", *c))
            return isgraph((unsigned char)*c)
                       ? text_format("'%s' is not a host name, because of its '%c'", name, *c)
                       : text_format("a host name holds the byte 0x%02x, which is not printable ASCII",
                                     (unsigned char)*c);
    return NULL;
}

static char *parse_slots(const char *text, int *slots)
{
    *slots = (int)text_number(text, RANKS_MAX);
    return *slots < 0 ? text_format("'%.40s' is not a number of slots from 0 to %d", text, RANKS_MAX) : NULL;
}

/* NAME, NAME:SLOTS, an IPv6 address, or [ADDRESS]:SLOTS. */
static char *add_host(struct host_list *list, char *word)
{
    struct host_entry entry = {.slots = UNSTATED, .max_slots = UNSTATED};
    char *colon = is_ipv6(word) ? NULL : strrchr(word, ':');
    if (colon && !strchr(colon, ']')) {
        *colon = '\0';
        char *complaint = parse_slots(colon + 1, &entry.slots);
        if (complaint)
            return complaint;
    }
    size_t length = strlen(word);
    if (length && *word == '[' && word[length - 1] == ']') {
        word[length - 1] = '\0';
        word++;
    }
    char *complaint = check_name(word);
    if (complaint)
        return complaint;
    if (list->count == RANKS_MAX)
        return text_format("hosts are named more than %d times", RANKS_MAX);
    entry.name = text_format("%s", word);
    list->entries = grow(list->entries, list->count, sizeof *list->entries);
    list->entries[list->count++] = entry;
    return NULL;
}

static char *parse_setting(struct host_entry *entry, char *word)
{
    char *value = word, *key = strsep(&value, "=");
    int *field = NULL;
    if (value && text_matches(key, "user username")) {
        char *name = text_format("%s@%s", value, entry->name), *complaint = check_name(name);
        free(complaint ? name : entry->name);
        entry->name = complaint ? entry->name : name;
        return complaint;
    }
    if (value && text_matches(key, "binding ifhn port")) {
        entry->unheeded = true;
        return NULL;
    }
    if (text_matches(key, "slots cpu count"))
        field = &entry->slots;
    else if (text_matches(key, "max[_-]slots"))
        field = &entry->max_slots;
    if (!field || !value)
        return text_format("expected slots=N or max_slots=N after the host, not '%.40s'", key);
    if (*field != UNSTATED)
        return text_format("%s is given twice", key);
    return parse_slots(value, field);
}

/* Closes up "slots = 2" and "host: 2". */
static void remove_blanks_at_signs(char *line)
{
    char *to = line;
    for (const char *from = line; *from;) {
        size_t blanks = strspn(from, BLANKS);
        if (!blanks)
            *to++ = *from++;
        else if (*(from += blanks) && to > line && !strchr("=:", to[-1]) && !strchr("=:", *from))
            *to++ = ' ';
    }
    *to = '\0';
}

/* Takes a host and its slots from the front of words that single spaces separate. */
static char *parse_pair(struct host_list *list, char **words)
{
    char *complaint = add_host(list, strsep(words, " "));
    return complaint ? complaint
                     : parse_slots(*words ? strsep(words, " ") : "", &list->entries[list->count - 1].slots);
}

static char *parse_rank(struct host_list *list, char *line)
{
    char *word = strsep(&line, " "), *number = strsep(&line, "="), *host = strsep(&line, " ");
    char *key = strsep(&line, "=");
    if (strcasecmp(word, "rank") != 0 || !host || (key && !(line && text_matches(key, "slot slots"))))
        return text_format("expected 'rank N=HOST slot=CORES'");
    long rank = text_number(number, RANKS_MAX - 1);
    if (rank < 0)
        return text_format("'%.40s' is not a rank from 0 to %d", number, RANKS_MAX - 1);
    if (line && !places_valid(line))
        return text_format("'%.40s' is not a list of cores such as 0-3,8 or 1:0-2", line);
    bool relative =
        *host == '+' && tolower((unsigned char)host[1]) == 'n' && text_number(host + 2, HOSTS_MAX) >= 0;
    char *complaint = add_host(list, host + relative);
    if (complaint)
        return complaint;
    struct host_entry *entry = &list->entries[list->count - 1];
    if (relative) {
        free(entry->name);
        entry->name = text_format("%s", host);
    }
    entry->rank = (int)rank;
    entry->place = line ? text_format("%s", line) : NULL;
    return NULL;
}

static char *parse_line(struct host_list *list, enum hosts_format format, char *line)
{
    line[strcspn(line, "#")] = '\0';
    remove_blanks_at_signs(line);
    if (!*line)
        return NULL;
    if (format != HOSTS_PLAIN)
        return format == HOSTS_RANKS ? parse_rank(list, line) : parse_pair(list, &line);
    char *complaint = add_host(list, strsep(&line, " "));
    if (complaint)
        return complaint;
    struct host_entry *entry = &list->entries[list->count - 1];
    while (line && !complaint)
        complaint = parse_setting(entry, strsep(&line, " "));
    if (entry->slots == UNSTATED)
        entry->slots = entry->max_slots;
    if (!complaint && entry->max_slots != UNSTATED && entry->slots > entry->max_slots)
        return text_format("slots=%d is more than max_slots=%d", entry->slots, entry->max_slots);
    return complaint;
}

char *hosts_parse_file(struct host_list *list, enum hosts_format format, const char *text, size_t size,
                       int *line)
{
    *line = 1;
    if (memchr(text, '\0', size))
        return text_format("this is not plain text; if it is UTF-16, save it as UTF-8");
    char *copy = memcpy(allocate(size + 1, 1), text, size), *complaint = NULL;
    for (char *rest = copy; rest && !(complaint = parse_line(list, format, text_next_line(&rest)));)
        ++*line;
    free(copy);
    return complaint;
}

static char *expand(struct host_list *list, char *pattern);

/* Expands the rest of the pattern for each number of "07" or "01-04", keeping leading zeros. */
static char *expand_range(struct host_list *list, const char *prefix, char *range, const char *suffix)
{
    char *last = range, *first = strsep(&last, "-"), *complaint = NULL;
    long from = text_number(first, INT_MAX), to = last ? text_number(last, INT_MAX) : from;
    if (from < 0 || to < from)
        return text_format("'%s[' is not followed by a range such as 01-04,07", prefix);
    for (long number = from; number <= to && !complaint; number++) {
        char *pattern = text_format("%s%0*ld%s", prefix, (int)strlen(first), number, suffix);
        complaint = list->count < HOSTS_MAX ? expand(list, pattern)
                                            : text_format("there are more than %d hosts", HOSTS_MAX);
        free(pattern);
    }
    return complaint;
}

static char *expand(struct host_list *list, char *pattern)
{
    char *ranges = strchr(pattern, '['), *suffix = ranges ? strchr(ranges, ']') : NULL, *complaint = NULL;
    if (!suffix || ranges == pattern)
        return add_host(list, pattern);
    if (ranges - pattern > NAME_MAX_LENGTH) /* which also bounds the recursion */
        return check_name(pattern);
    *ranges++ = *suffix++ = '\0';
    while (ranges && !complaint)
        complaint = expand_range(list, pattern, strsep(&ranges, ","), suffix);
    return complaint;
}

char *hosts_parse_list(struct host_list *list, const char *text)
{
    char *copy = text_format("%s", text), *item = copy, *complaint = NULL;
    int before = list->count;
    bool bracketed = false;
    for (char *c = copy, *end = copy + strlen(copy); c <= end && !complaint; c++) {
        bracketed = *c == '[' || (bracketed && *c != ']');
        if (c < end && (bracketed || !strchr("," BLANKS, *c)))
            continue;
        *c = '\0';
        if (*item)
            complaint = expand(list, item);
        item = c + 1;
    }
    free(copy);
    return complaint || list->count > before ? complaint : text_format("no host is named");
}

char *hosts_parse_pairs(struct host_list *list, const char *text)
{
    char *copy = text_format("%s", text), *complaint = NULL;
    remove_blanks_at_signs(copy);
    for (char *rest = copy; rest && !complaint;)
        complaint = parse_pair(list, &rest);
    free(copy);
    return complaint;
}

char *hosts_parse_counts(struct host_list *list, const char *text)
{
    int given = 0;
    char *end = NULL;
    for (const char *item = text; isdigit((unsigned char)*item); item = end + (*end == ',')) {
        long slots = strtol(item, &end, 10), repeats = 1;
        if (text_starts(end, "(x")) {
            repeats = strtol(end + 2, &end, 10);
            if (*end != ')')
                break;
            end++;
        }
        if (slots > RANKS_MAX || repeats < 1 || repeats > list->count - given)
            break;
        while (repeats--)
            list->entries[given++].slots = (int)slots;
        if (!*end && given == list->count)
            return NULL;
    }
    return text_format("'%.80s' is not a count for each of %d hosts", text, list->count);
}

static bool is_own_address(const char *name)
{
    struct in_addr address;
    struct ifaddrs *interfaces;
    if (inet_pton(AF_INET, name, &address) != 1 || getifaddrs(&interfaces))
        return false;
    bool own = false;
    for (const struct ifaddrs *i = interfaces; i; i = i->ifa_next)
        own |= i->ifa_addr && i->ifa_addr->sa_family == AF_INET &&
               ((const struct sockaddr_in *)i->ifa_addr)->sin_addr.s_addr == address.s_addr;
    freeifaddrs(interfaces);
    return own;
}

/* "a" is "a.example", but "a.other" is not. The resolver is not asked: an alias works through ssh. */
bool hosts_is_local(const char *name)
{
    char own[HOST_NAME_MAX + 1] = "";
    gethostname(own, sizeof own - 1);
    const char *node = getenv("SLURMD_NODENAME");
    size_t common = strlen(name) < strlen(own) ? strlen(name) : strlen(own);
    return (!strncasecmp(name, own, common) && strchr(".", name[common]) && strchr(".", own[common])) ||
           !strcasecmp(name, "localhost") || !strcmp(name, "::1") || (node && !strcmp(name, node)) ||
           is_own_address(name);
}

void hosts_free(struct host_list *list)
{
    for (int i = 0; i < list->count; i++) {
        free(list->entries[i].name);
        free(list->entries[i].place);
    }
    free(list->entries);
    *list = (struct host_list){0};
}
