/* Draws a frame, one row at a time. */
__declspec(dllimport) int decode_pixel(int value);
__declspec(dllimport) int filter_row(const int *row, int width, const int *kernel);

static int rows, *volatile counter = &rows;

__declspec(noinline) static int draw_row(int y, const int *kernel) {
    int row[8];
    for (int x = 0; x < 8; x++)
        row[x] = decode_pixel(x + y);
    int sum = filter_row(row, 8, kernel); /* step: draw_row */
    ++*counter;
    return sum;
}

__declspec(dllexport) int draw_frame(int height, const int *kernel) {
    int sum = 0;
    for (int y = 0; y < height; y++)
        sum += draw_row(y, kernel); /* step: draw_frame */
    return sum;
}

int __stdcall DllMain(void *module, unsigned long reason, void *reserved) { return 1; }
