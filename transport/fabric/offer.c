/* Lists this host's providers and interfaces, best first. */
#include "transport/fabric/offer.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>

/* The bytes of an IP address without its port. */
static const void *host_part(const struct sockaddr *address, size_t *size)
{
    *size = address->sa_family == AF_INET ? 4 : address->sa_family == AF_INET6 ? 16 : 0;
    return address->sa_family == AF_INET ? (const void *)&((const struct sockaddr_in *)address)->sin_addr
                                         : (const void *)&((const struct sockaddr_in6 *)address)->sin6_addr;
}

static int compare_hosts(const struct sockaddr *a, const struct sockaddr *b)
{
    if (a->sa_family != b->sa_family)
        return a->sa_family - b->sa_family;
    size_t size;
    const void *first = host_part(a, &size), *second = host_part(b, &size);
    return memcmp(first, second, size);
}

bool offer_same_kind(const struct offer *a, const struct offer *b)
{
    return strcmp(a->provider, b->provider) == 0 && a->address.any.sa_family == b->address.any.sa_family;
}

bool offer_same_address(const struct offer *a, const struct offer *b)
{
    return compare_hosts(&a->address.any, &b->address.any) == 0;
}

bool offer_same_place(const struct offer *a, const struct offer *b)
{
    return offer_same_kind(a, b) && offer_same_address(a, b) && strcmp(a->device, b->device) == 0;
}

bool offer_same_network(const struct offer *a, const struct offer *b)
{
    size_t size;
    const uint8_t *first = host_part(&a->address.any, &size), *second = host_part(&b->address.any, &size);
    bool same = offer_same_kind(a, b) && a->prefix == b->prefix;
    for (unsigned bit = 0; same && bit < a->prefix; bit++)
        same = !((first[bit / 8] ^ second[bit / 8]) & 0x80 >> bit % 8);
    return same;
}

bool offer_of_entry(const struct fi_info *entry, struct offer *offer)
{
    memset(offer, 0, sizeof *offer);
    snprintf(offer->provider, sizeof offer->provider, "%s", fabric_provider_name(entry));
    snprintf(offer->device, sizeof offer->device, "%s", entry->domain_attr->name);
    char *suffix = strstr(offer->device, "-rdm"); /* efa's, for the type of endpoint */
    if (suffix && strcmp(offer->provider, "efa") == 0)
        *suffix = '\0';
    offer->software = fabric_provider_is_software(entry);
    uint32_t format = entry->addr_format;
    if ((format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6 || format == FI_SOCKADDR) && entry->src_addr)
        memcpy(&offer->address, entry->src_addr, MIN(entry->src_addrlen, sizeof offer->address));
    /* A link-local address means nothing without the sender's interface, and RoCE has no InfiniBand ones. */
    return fabric_provider_rank(entry) >= 0 && format != FI_SOCKADDR_IB &&
           !(offer->address.any.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&offer->address.v6.sin6_addr));
}

struct fi_info *offer_entry(const struct fi_info *entries, const struct offer *wanted)
{
    struct offer offer;
    while (entries && !(offer_of_entry(entries, &offer) && offer_same_place(&offer, wanted)))
        entries = entries->next;
    return entries ? fabric_query_in_order(entries) : NULL;
}

struct candidate {
    struct offer offer;
    int provider_rank;
    enum { LINK_BEST, LINK_PLAIN, LINK_TUNNEL, LINK_LAST } link;
};

static uint32_t link_speed(const char *interface)
{
    struct ethtool_cmd command = {.cmd = ETHTOOL_GSET};
    struct ifreq request = {.ifr_data = (char *)&command};
    snprintf(request.ifr_name, sizeof request.ifr_name, "%s", interface);
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    uint32_t speed = ioctl(fd, SIOCETHTOOL, &request) == 0 ? ethtool_cmd_speed(&command) : 0;
    close(fd);
    return speed == (uint32_t)SPEED_UNKNOWN ? 0 : speed;
}

/* An address of no interface is a subnet by itself. */
static uint8_t prefix_length(const struct sockaddr *address, const struct ifaddrs *interface)
{
    size_t size, bits = 0;
    const uint8_t *mask =
        host_part(interface && interface->ifa_netmask ? interface->ifa_netmask : address, &size);
    for (size_t i = 0; i < size; i++)
        bits += interface ? (size_t)__builtin_popcount(mask[i]) : 8;
    return (uint8_t)bits;
}

/* Whether the word is ADDRESS/BITS, and the offer's address in that subnet. */
static bool is_in_subnet(struct offer offer, char *word)
{
    const char *address = strsep(&word, "/");
    size_t size;
    struct offer subnet = offer;
    void *host = (void *)host_part(&subnet.address.any, &size);
    unsigned long bits = word ? strtoul(word, NULL, 10) : ULONG_MAX;
    offer.prefix = subnet.prefix = (uint8_t)bits;
    return bits <= 8 * size && inet_pton(offer.address.any.sa_family, address, host) == 1 &&
           offer_same_network(&offer, &subnet);
}

/* A list that starts with ^ names what to leave out. */
static bool is_wanted(const struct fi_info *entry, const struct offer *offer, const char *interface)
{
    const char *list = setting_text(SETTING_IFACE);
    bool excludes = list && *list == '^';
    for (size_t length; list && *(list += strspn(list, "^, ")); list += length) {
        char word[2 * ADAPTER_NAME_MOST];
        length = strcspn(list, ", ");
        snprintf(word, sizeof word, "%.*s", (int)length, list);
        if (strcmp(word, entry->domain_attr->name) == 0 ||
            adapter_answers_to(offer->device, interface, word) || is_in_subnet(*offer, word))
            return !excludes;
    }
    return !list || excludes;
}

static bool assess(const struct fi_info *entry, const struct ifaddrs *interfaces, struct candidate *candidate)
{
    *candidate = (struct candidate){.provider_rank = fabric_provider_rank(entry), .link = LINK_PLAIN};
    if (!offer_of_entry(entry, &candidate->offer))
        return false;
    const struct sockaddr *address = &candidate->offer.address.any;
    const struct ifaddrs *interface = address->sa_family == AF_UNSPEC ? NULL : interfaces;
    while (interface && !(interface->ifa_addr && compare_hosts(interface->ifa_addr, address) == 0))
        interface = interface->ifa_next;
    const bool one_host = !fabric.several_hosts;
    candidate->offer.prefix = prefix_length(address, interface);
    if (interface) {
        candidate->offer.speed = link_speed(interface->ifa_name);
        if (interface->ifa_flags & IFF_LOOPBACK) /* "hosts" may be one machine under several names */
            candidate->link = one_host ? LINK_BEST : LINK_LAST;
        else if (interface->ifa_flags & IFF_POINTOPOINT)
            candidate->link = LINK_TUNNEL;
    }
    return (one_host && candidate->offer.software) ||
           is_wanted(entry, &candidate->offer, interface ? interface->ifa_name : NULL);
}

/* The address comes last, so that hosts on the same networks choose alike. */
static int compare_candidates(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;
    if (a->provider_rank != b->provider_rank)
        return a->provider_rank - b->provider_rank;
    if (a->link != b->link)
        return (int)a->link - (int)b->link;
    if (a->offer.speed != b->offer.speed)
        return a->offer.speed > b->offer.speed ? -1 : 1;
    int order = compare_hosts(&a->offer.address.any, &b->offer.address.any);
    return order ? order : strcmp(a->offer.device, b->offer.device);
}

void offers_gather(const struct fi_info *entries, struct offers *offers)
{
    struct ifaddrs *interfaces = NULL;
    getifaddrs(&interfaces);
    struct candidate *candidates = runtime_alloc(1, sizeof *candidates);
    size_t count = 0;
    for (const struct fi_info *entry = entries; entry; entry = entry->next)
        if (assess(entry, interfaces, &candidates[count]))
            candidates = runtime_realloc(candidates, ++count + 1, sizeof *candidates);
    qsort(candidates, count, sizeof *candidates, compare_candidates);
    struct adapter adapter;
    *offers = (struct offers){.token = runtime_random(),
                              .named = setting_text(SETTING_IFACE) && *setting_text(SETTING_IFACE) != '^',
                              .has_adapter = adapters_find(&adapter) > 0};
    for (size_t i = 0; i < count && offers->count < OFFERS_MOST; i++)
        if (i == 0 || !offer_same_place(&candidates[i].offer, &candidates[i - 1].offer))
            offers->list[offers->count++] = candidates[i].offer;
    free(candidates);
    freeifaddrs(interfaces);
}

const char *offers_text(const struct offers *offers)
{
    static char text[600];
    size_t used = 0;
    for (size_t i = 0; i < offers->count && used < sizeof text; i++) {
        const struct offer *offer = &offers->list[i];
        char host[INET6_ADDRSTRLEN] = "";
        size_t size;
        inet_ntop(offer->address.any.sa_family, host_part(&offer->address.any, &size), host, sizeof host);
        used += (size_t)snprintf(text + used, sizeof text - used, "%s%s on %s%s%s", i ? ", " : "",
                                 offer->provider, offer->device, *host ? " " : "", host);
    }
    return offers->count ? text : "nothing";
}
