/* Needs no C library. Prints its own mappings, after the addresses that the loader gave two symbols. */
#include "plugin.c"

static long call(long number, long a, long b, long c) {
#ifdef __aarch64__
    register long n __asm__("x8") = number, r0 __asm__("x0") = a, r1 __asm__("x1") = b, r2 __asm__("x2") = c;
#else
    register long n __asm__("r7") = number, r0 __asm__("r0") = a, r1 __asm__("r1") = b, r2 __asm__("r2") = c;
#endif
    __asm__ volatile("svc 0" : "+r"(r0) : "r"(n), "r"(r1), "r"(r2) : "memory");
    return r0;
}

#ifdef __aarch64__
enum { OPEN_AT = 56, READ = 63, WRITE = 64, EXIT = 93 };
#else
enum { OPEN_AT = 322, READ = 3, WRITE = 4, EXIT = 1 };
#endif

void _start(void) {
    static char text[8192];
    volatile unsigned long long addresses[2];
    addresses[0] = (unsigned long)arm_work;
    addresses[1] = (unsigned long)&arm_total;
    call(WRITE, 2, (long)addresses, sizeof addresses);
    long maps = call(OPEN_AT, 0, (long)"/proc/self/maps", 0);
    call(WRITE, 1, (long)text, call(READ, maps, (long)text, sizeof text));
    call(EXIT, 0, 0, 0);
}
