/* Built several times over, with NAME set to each library's name. */
#define JOIN(a, b) a##_##b
#define NAMED(name, what) JOIN(name, what)

int NAMED(NAME, total) = 40;

static int __attribute__((noinline)) add(volatile int *value) {
    return NAMED(NAME, total) + *value; /* step: add */
}

int NAMED(NAME, work)(int *value) {
    NAMED(NAME, total) += 2;
    return add(value) + 1; /* step: work */
}
