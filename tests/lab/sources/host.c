/* host          calls three linked libraries and one that it opens
 * host crash    crashes in the first, and prints glibc's backtrace
 * host maps     prints its mappings, and where it has gnu_work */
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int gnu_work(int *), lld_work(int *), packed_work(int *);

static void report(int number) {
    void *frames[32];
    backtrace_symbols_fd(frames, backtrace(frames, 32), STDERR_FILENO);
    _exit(1);
}

void opened(void) {}

int main(int count, char **arguments) {
    int value = 5;
    if (count > 1 && !strcmp(arguments[1], "maps")) {
        char command[64];
        snprintf(command, sizeof command, "cat /proc/%d/maps", getpid());
        fprintf(stderr, "%p", (void *)gnu_work);
        return system(command);
    }
    if (count > 1) {
#if !__has_feature(address_sanitizer)
        signal(SIGSEGV, report);
#endif
        value = gnu_work(NULL); /* step: main */
    }
    gnu_work(&value);
    lld_work(&value);
    packed_work(&value);
    int (*late_work)(int *) = dlsym(dlopen("liblate.so", RTLD_NOW), "late_work");
    opened();
    return late_work(&value) != 48;
}
