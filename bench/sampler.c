/* sampler.exe COUNT SCRIPT: runs a Python script, and writes COUNT minidumps of it at random moments.
   Beside each N.dmp, N.txt has the true stack, as the system's own unwinder walks the live thread. */
#include <stdio.h>
#include <windows.h>
#include <dbghelp.h>

#include "../tests/lab/sources/unwind_frame.h"

static HMODULE python;
static HANDLE busy_thread;
static DWORD busy_id;
static int count;

static int is_in_python(DWORD64 address) {
    void *base = NULL;
    return RtlPcToFileHeader((void *)address, &base) == python;
}

static void write_true_stack(int number, CONTEXT context) {
    char path[32];
    sprintf(path, "truth/%d.txt", number);
    FILE *file = fopen(path, "w");
    while (context.Rip) {
        fprintf(file, "%llx\n", context.Rip);
        unwind_frame(&context);
    }
    fclose(file);
}

static void write_dump(int number, CONTEXT context) {
    char path[32];
    sprintf(path, "dumps/%d.dmp", number);
    EXCEPTION_RECORD record = {.ExceptionCode = EXCEPTION_BREAKPOINT, .ExceptionAddress = (void *)context.Rip};
    EXCEPTION_POINTERS pointers = {&record, &context};
    MINIDUMP_EXCEPTION_INFORMATION exception = {busy_id, &pointers, FALSE};
    HANDLE file = CreateFileA(path, GENERIC_READ | GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);
    if (!MiniDumpWriteDump(GetCurrentProcess(), GetCurrentProcessId(), file, MiniDumpNormal, &exception, NULL, NULL))
        TerminateProcess(GetCurrentProcess(), 2);
    CloseHandle(file);
}

static DWORD WINAPI sample(void *unused) {
    /* With no module loaded, Wine leaves unwind data out of a dump, as Windows does. */
    SymInitialize(GetCurrentProcess(), NULL, FALSE);
    while (GetFileAttributesA("started") == INVALID_FILE_ATTRIBUTES) Sleep(20);
    for (int number = 0; number < count;) {
        CONTEXT context = {.ContextFlags = CONTEXT_FULL};
        Sleep(3);
        SuspendThread(busy_thread);
        /* Elsewhere the thread may hold the heap's lock, which writing a dump needs. */
        if (GetThreadContext(busy_thread, &context) && is_in_python(context.Rip)) {
            write_true_stack(number, context);
            write_dump(number++, context);
        }
        ResumeThread(busy_thread);
    }
    return TerminateProcess(GetCurrentProcess(), 0);
}

int wmain(int argc, wchar_t **argv) {
    count = _wtoi(argv[1]);
    python = LoadLibraryA("python312.dll");
    if (!python) return 2;
    busy_id = GetCurrentThreadId();
    busy_thread = OpenThread(THREAD_ALL_ACCESS, FALSE, busy_id);
    CreateThread(NULL, 0, sample, NULL, 0, NULL);
    argv[1] = argv[0];
    int (*run)(int, wchar_t **) = (void *)GetProcAddress(python, "Py_Main");
    run(argc - 1, argv + 1);
    return 2;
}
