// For LD_PRELOAD. With INJECTED_FAULT="CALL CODE", that call fails with that code: `fsync` always,
// and `close` for a store's temporary file that holds data. The call `once` is the first `fsync` of
// such a file, since Linux reports a failed write to only one.
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static int fails(const char *call) {
    const char *fault = getenv("INJECTED_FAULT");
    if (fault == NULL || strncmp(fault, call, strlen(call)) != 0) return 0;
    errno = atoi(fault + strlen(call));
    return 1;
}

static int is_unpublished(int descriptor) {
    char link[32], path[4096];
    struct stat file;
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    ssize_t length = readlink(link, path, sizeof path);
    return length > 4 && memcmp(path + length - 4, ".tmp", 4) == 0 &&
           fstat(descriptor, &file) == 0 && file.st_size > 0;
}

int fsync(int descriptor) {
    static int has_failed;
    if (!has_failed && is_unpublished(descriptor) && (has_failed = fails("once"))) return -1;
    return fails("fsync") ? -1 : syscall(SYS_fsync, descriptor);
}

int close(int descriptor) {
    int is_target = is_unpublished(descriptor), result = syscall(SYS_close, descriptor);
    return is_target && fails("close") ? -1 : result;
}
