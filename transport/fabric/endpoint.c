/* This rank's endpoint, which open.c sets up, and the checks that all its users share. */
#include "transport/fabric/internal.h"

struct fabric_traits fabric_traits;
struct fabric_endpoint fabric;

static const char *remedy_for(ssize_t result)
{
    if (fabric_provider_is_software(fabric.info))
        return "";
    if (result == -FI_ENOMEM)
        return "; " FABRIC_MEMLOCK_REMEDY;
    if (strcmp(fabric_provider_name(fabric.info), "cxi") == 0 && !getenv("SLINGSHOT_VNIS"))
        return "; SLINGSHOT_VNIS is not set, so start the job inside a Slurm allocation, which gives it a "
               "VNI";
    return "; FI_PROVIDER=tcp does without this device";
}

void fabric_check(ssize_t result, const char *call)
{
    if (result < 0)
        runtime_fatal("%s failed on provider %s (%s): %s%s", call, fabric_provider_name(fabric.info),
                      fabric.info->domain_attr->name, fabric_library.strerror((int)-result),
                      remedy_for(result));
}

struct fid *fabric_named(void)
{
    return fabric.listener ? &fabric.listener->fid : &fabric.ep->fid;
}
