/* Decodes a pixel. The table holds absolute addresses, so a wrong rebase changes the result. */
static int widen(int value) { return value * 4; }
static int lift(int value) { return value + 3; }
static int (*volatile stages[])(int) = {widen, lift};

__declspec(dllexport) int decode_pixel(int value) {
    return stages[1](stages[0](value));
}

int __stdcall DllMain(void *module, unsigned long reason, void *reserved) { return 1; }
