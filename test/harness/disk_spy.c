/* Preloaded into a process: after each call that changes a file or a folder, it tells the test on
   descriptor SPY_OUT, and waits for a byte on SPY_IN. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

static void report(const char *event, int descriptor) {
    int saved = errno;
    struct stat status = {0};
    int on_disk = descriptor < 0 ||
                  (!fstat(descriptor, &status) && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)));
    if (on_disk && getenv("SPY_OUT")) {
        char line[64];
        int length = snprintf(line, sizeof line, "%s %llu\n", event, (unsigned long long)status.st_ino);
        pthread_mutex_lock(&turn);
        syscall(SYS_write, atoi(getenv("SPY_OUT")), line, length);
        syscall(SYS_read, atoi(getenv("SPY_IN")), line, 1);
        pthread_mutex_unlock(&turn);
    }
    errno = saved;
}

#define SPY(type, name, parameters, arguments, event, descriptor)                \
    type name parameters {                                                       \
        type result = ((type(*) parameters)dlsym(RTLD_NEXT, #name))arguments;    \
        report(event, descriptor);                                               \
        return result;                                                           \
    }

SPY(ssize_t, write, (int file, const void *data, size_t size), (file, data, size), "write", file)
SPY(ssize_t, pwrite, (int file, const void *data, size_t size, off_t at), (file, data, size, at), "write", file)
SPY(ssize_t, pwrite64, (int file, const void *data, size_t size, off64_t at), (file, data, size, at), "write", file)
SPY(int, ftruncate, (int file, off_t size), (file, size), "write", file)
SPY(int, ftruncate64, (int file, off64_t size), (file, size), "write", file)
SPY(int, rename, (const char *old, const char *new), (old, new), "write", -1)
SPY(int, unlink, (const char *path), (path), "write", -1)
SPY(int, mkdir, (const char *path, mode_t mode), (path, mode), "write", -1)
SPY(int, fsync, (int file), (file), "sync", file)
SPY(int, fdatasync, (int file), (file), "sync", file)
