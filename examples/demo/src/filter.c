/* Sharpens a row of pixels, and crashes when it is given no kernel. */
static int calls, *volatile counter = &calls;

static __forceinline int weigh(const volatile int *kernel, int pixel) {
    return *kernel * pixel; /* step: weigh */
}

__declspec(noinline) static int sharpen(const int *row, int width, const int *kernel) {
    int sum = 0;
    for (int x = 0; x < width; x++)
        sum += weigh(kernel, row[x]); /* step: sharpen */
    return sum;
}

__declspec(dllexport) int filter_row(const int *row, int width, const int *kernel) {
    int sum = sharpen(row, width, kernel); /* step: filter_row */
    ++*counter;
    return sum;
}

int __stdcall DllMain(void *module, unsigned long reason, void *reserved) { return 1; }
