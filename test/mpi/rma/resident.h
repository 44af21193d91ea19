/* How much shared memory has pages. */
#ifndef ORIEL_TEST_RESIDENT_H
#define ORIEL_TEST_RESIDENT_H

#include "window.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MIB = 1 << 20 };

/* The node's ranks share an anonymous file. */
static inline long shared_bytes(void)
{
    long bytes = 0;
    DIR *descriptors = opendir("/proc/self/fd");
    EXPECT(descriptors, "cannot read /proc/self/fd");
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        char name[16] = "";
        struct stat file;
        if (readlinkat(dirfd(descriptors), entry->d_name, name, sizeof name - 1) > 0 &&
            strstr(name, "/memfd:") && fstatat(dirfd(descriptors), entry->d_name, &file, 0) == 0)
            bytes += file.st_blocks * 512;
    }
    closedir(descriptors);
    return bytes;
}

#endif
