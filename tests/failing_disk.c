/* Preloaded into rea6, it fails each read that covers byte FAIL_AT of the file FAIL_IN. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

ssize_t pread64(int file, void *buffer, size_t len, off64_t offset) {
    ssize_t (*real)(int, void *, size_t, off64_t) = dlsym(RTLD_NEXT, "pread64");
    off64_t bad = atoll(getenv("FAIL_AT"));
    struct stat wanted, found;
    if (offset <= bad && bad < offset + (off64_t)len && !stat(getenv("FAIL_IN"), &wanted) &&
        !fstat(file, &found) && wanted.st_ino == found.st_ino) {
        errno = EIO;
        return -1;
    }
    return real(file, buffer, len, offset);
}

ssize_t pread(int file, void *buffer, size_t len, off_t offset) {
    return pread64(file, buffer, len, offset);
}
