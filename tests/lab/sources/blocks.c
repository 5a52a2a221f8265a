/* The second inlined call lies deeper in the DWARF than the first, but not inside it. */
static inline __attribute__((always_inline)) void first(volatile int *p) { *p = 1; }
static inline __attribute__((always_inline)) void second(volatile int *p) { *p = 2; }

void both(volatile int *p, volatile int *q) {
    first(p);
    for (int i = 0; i < *p; i++) {
        volatile int *next = q + i;
        second(next);
    }
    first(q);
}
