/* viewer          prints where each DLL loaded, and the frame's sum
 * viewer crash    then draws with no kernel, and writes viewer.dmp as it crashes
 *
 * It declares what it needs from Windows itself, so that it builds without an SDK. */
#define IMPORT __declspec(dllimport)
IMPORT void *__stdcall GetModuleHandleA(const char *name);
IMPORT void *__stdcall GetCurrentProcess(void);
IMPORT unsigned __stdcall GetCurrentProcessId(void);
IMPORT unsigned __stdcall GetCurrentThreadId(void);
IMPORT void *__stdcall CreateFileA(const char *, unsigned, unsigned, void *, unsigned, unsigned, void *);
IMPORT int __stdcall CloseHandle(void *file);
IMPORT void *__stdcall SetUnhandledExceptionFilter(long(__stdcall *filter)(void *));
IMPORT int __stdcall MiniDumpWriteDump(void *, unsigned, void *, unsigned, void *, void *, void *);
IMPORT int __getmainargs(int *count, char ***arguments, char ***environment, int expand, int *mode);
IMPORT int printf(const char *format, ...);
IMPORT int fflush(void *stream);
IMPORT void exit(int code);
IMPORT int draw_frame(int height, const int *kernel);

enum { READ_AND_WRITE = 0xc0000000, CREATE_ALWAYS = 2, CONTINUE_SEARCH = 0 };

static long __stdcall save_dump(void *exception) {
#pragma pack(push, 4)
    struct { unsigned thread; void *exception; int remote; } crash = {GetCurrentThreadId(), exception, 0};
#pragma pack(pop)
    void *file = CreateFileA("viewer.dmp", READ_AND_WRITE, 0, 0, CREATE_ALWAYS, 0, 0);
    MiniDumpWriteDump(GetCurrentProcess(), GetCurrentProcessId(), file, 0, &crash, 0, 0);
    CloseHandle(file);
    return CONTINUE_SEARCH;
}

static void show(const char *dll) { printf("%s at %p\n", dll, GetModuleHandleA(dll)); }

void start(void) {
    static const int kernel = 2;
    int count, mode = 0;
    char **arguments, **environment;
    __getmainargs(&count, &arguments, &environment, 0, &mode);
    show("codec.dll");
    show("filter.dll");
    show("render.dll");
    printf("sum %d\n", draw_frame(3, &kernel));
    fflush(0);
    if (count > 1) {
        SetUnhandledExceptionFilter(save_dump);
        draw_frame(3, 0); /* step: start */
    }
    exit(0);
}
