/* This rank's endpoint, which open.c sets up, and the checks that all its users share. */
#include <errno.h>
#include <string.h>
#include <sys/random.h>

#include "transport/fabric/internal.h"

struct fabric_traits fabric_traits;
struct fabric_endpoint fabric;

void fabric_check(ssize_t result, const char *call)
{
    if (result < 0)
        runtime_fatal(
            "%s failed on provider %s (%s): %s%s%s", call, fabric_provider_name(fabric.info),
            fabric.info->domain_attr->name, fabric_library.strerror((int)-result),
            result == -FI_ENOMEM ? "; " FABRIC_MEMLOCK_REMEDY : "",
            fabric_provider_is_software(fabric.info) ? "" : "; FI_PROVIDER=tcp does without this device");
}

struct fid *fabric_named(void)
{
    return fabric.listener ? &fabric.listener->fid : &fabric.ep->fid;
}

uint64_t fabric_random(void)
{
    uint64_t value;
    if (getentropy(&value, sizeof value) != 0)
        runtime_fatal("getentropy failed: %s", strerror(errno));
    return value;
}
