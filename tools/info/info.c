/* oriel-info: what this installation is, and what it would use on this host. */
#include <err.h>
#include <getopt.h>
#include <hwloc.h>
#include <mpi.h>
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/settings.h"
#include "tools/info/selftest/selftest.h"
#include "transport/fabric/fabric.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))

enum { EXIT_USAGE = 2 };

static void print_build(void)
{
    printf("  MPI %d.%d, standard ABI %d.%d\n", MPI_VERSION, MPI_SUBVERSION, MPI_ABI_VERSION,
           MPI_ABI_SUBVERSION);
    printf("  %s\n  hwloc %s\n", PMIx_Get_version(), HWLOC_VERSION);
}

static void print_topology(void)
{
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) || hwloc_topology_load(topology))
        err(EXIT_FAILURE, "hwloc cannot read this host's topology");
    printf("  %4d NUMANode\n", hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE));
    for (int depth = 1; depth < hwloc_topology_get_depth(topology); depth++) {
        hwloc_obj_t first = hwloc_get_obj_by_depth(topology, depth, 0);
        const char *model = hwloc_obj_get_info_by_name(first, "CPUModel");
        printf("  %4u %s", hwloc_get_nbobjs_by_depth(topology, depth), hwloc_obj_type_string(first->type));
        if (hwloc_obj_type_is_cache(first->type))
            printf(" of %llu KiB", (unsigned long long)first->attr->cache.size / 1024);
        if (model)
            printf(" (%s)", model);
        putchar('\n');
    }
    hwloc_topology_destroy(topology);
}

static void print_providers(void)
{
    fabric_describe(stdout);
}

static void print_setting(const char *name, const char *value, const char *fallback, const char *meaning)
{
    printf("  ORIEL_%s=%s", name, value ? value : "");
    if (value && fallback && strcmp(value, fallback) != 0)
        printf(" (default: %s)", fallback);
    printf("\n      %s\n", meaning);
}

static void print_settings(void)
{
#define PRINT_SETTING(name, fallback, meaning) \
    print_setting(#name, setting_text(SETTING_##name), fallback, meaning);
    SETTINGS(PRINT_SETTING)
}

static const struct {
    const char *option, *title;
    void (*print)(void);
} sections[] = {
    {"build", "Oriel " PACKAGE_VERSION, print_build},
    {"topology", "Topology of this host", print_topology},
    {"providers", "Providers of libfabric", print_providers},
    {"settings", "Settings", print_settings},
};

static void print_help(void)
{
    puts("Usage: oriel-info [OPTION]...\n"
         "Describe Oriel and this host. With no option, print every section.\n\n"
         "  --build       the versions of Oriel, MPI and the libraries in use\n"
         "  --topology    this host's processors and caches\n"
         "  --providers   the libfabric providers that can serve, and what the others lack\n"
         "  --settings    the ORIEL_* variables, with their values and meanings\n"
         "  --unbuilt     the MPI functions that are not built, of which there are none\n"
         "  --selftest[=SECONDS]\n"
         "                under mpiexec: check and time the job's paths, in under a minute or that time\n"
         "  --version     print the version\n"
         "  --help        print this text");
}

static int parse_seconds(const char *text)
{
    enum { MOST = 24 * 60 * 60 };
    char *end;
    const long seconds = strtol(text, &end, 10);
    if (*end || seconds < SELFTEST_SECONDS_LEAST || seconds > MOST)
        errx(EXIT_USAGE, "--selftest takes from %d to %d seconds, not '%s'", SELFTEST_SECONDS_LEAST, MOST,
             text);
    return (int)seconds;
}

int main(int argc, char **argv)
{
    enum { HELP = 'h', VERSION_ONLY = 'V', SELFTEST = 't', UNBUILT = 'u' };
    struct option options[LENGTH(sections) + 5] = {{"help", no_argument, NULL, HELP},
                                                   {"selftest", optional_argument, NULL, SELFTEST},
                                                   {"unbuilt", no_argument, NULL, UNBUILT},
                                                   {"version", no_argument, NULL, VERSION_ONLY}};
    for (size_t i = 0; i < LENGTH(sections); i++)
        options[4 + i] = (struct option){sections[i].option, no_argument, NULL, (int)i};

    unsigned chosen = 0;
    int selftest_seconds = 0;
    for (int option; (option = getopt_long_only(argc, argv, "hV", options, NULL)) != -1;) {
        switch (option) {
        case HELP:
            print_help();
            return EXIT_SUCCESS;
        case VERSION_ONLY:
            puts("oriel-info (Oriel) " PACKAGE_VERSION);
            return EXIT_SUCCESS;
        case UNBUILT:
            chosen |= 1U << LENGTH(sections); /* a section with nothing in it */
            break;
        case SELFTEST:
            selftest_seconds = optarg ? parse_seconds(optarg) : SELFTEST_SECONDS;
            break;
        case '?':
            errx(EXIT_USAGE, "see 'oriel-info --help'");
        default:
            chosen |= 1U << option;
        }
    }
    if (optind < argc)
        errx(EXIT_USAGE, "'%s' is not an option; see 'oriel-info --help'", argv[optind]);
    if (selftest_seconds && chosen)
        errx(EXIT_USAGE, "--selftest goes with no other option");
    if (selftest_seconds)
        return selftest_run(selftest_seconds);

    const char *gap = "";
    for (size_t i = 0; i < LENGTH(sections); i++) {
        if (chosen && !(chosen >> i & 1))
            continue;
        printf("%s%s\n", gap, sections[i].title);
        sections[i].print();
        gap = "\n";
    }
    if (fflush(stdout))
        err(EXIT_FAILURE, "cannot write");
    return EXIT_SUCCESS;
}
