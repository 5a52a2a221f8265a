// python_host.exe NAME SAMPLES CODE: runs Python code, and has minidumps of its thread written from
// outside: that many samples, or else one when it crashes. They are NAME-1.dmp and so on.
//
// Prints each dump's name with its true frames, which the system's own unwinder finds in the live process.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <windows.h>
#include <dbghelp.h>

#include "unwind_frame.h"

// What the process that runs Python shares with its parent, which writes the dumps.
static struct {
    MINIDUMP_EXCEPTION_INFORMATION exception;
    volatile int is_running, has_crashed;
    int depth;
    DWORD64 frames[100000];
} *shared;

static HANDLE dump_wanted, dump_written, python_thread;
static int samples;

// Wine's unwinder loses its way in an epilogue that ends in a tail call. So any pops and a jump
// after them are first carried out as the processor would, which leaves the callers as they are.
static void run_to_after_jump(CONTEXT *context) {
    DWORD64 *registers = &context->Rax;
    for (;;) {
        BYTE *code = (BYTE *)context->Rip, prefix = code[0] >> 4 == 4 ? *code++ : 0;
        int high = prefix & 1 ? 8 : 0;
        if (code[0] >> 3 == 0x58 >> 3) {
            registers[high + code[0] % 8] = *(DWORD64 *)context->Rsp;
            context->Rsp += 8;
            context->Rip = (DWORD64)code + 1;
            continue;
        }
        if (code[0] == 0xe9) context->Rip = (DWORD64)code + 5 + *(int *)(code + 1);
        if (code[0] == 0xff && code[1] == 0x25) context->Rip = *(DWORD64 *)(code + 6 + *(int *)(code + 2));
        if (code[0] == 0xff && code[1] >> 3 == 0xe0 >> 3) context->Rip = registers[high + code[1] % 8];
        return;
    }
}

static void list_frames(CONTEXT context) {
    for (shared->depth = 0; context.Rip && shared->depth < ARRAYSIZE(shared->frames);) {
        shared->frames[shared->depth++] = context.Rip;
        if (shared->depth == 1) run_to_after_jump(&context);
        unwind_frame(&context);
    }
}

static DWORD WINAPI watch(void *unused) {
    while (!shared->is_running) Sleep(10);
    Sleep(500);
    for (int taken = 0; taken < samples; taken++) {
        CONTEXT context = {.ContextFlags = CONTEXT_FULL};
        Sleep(3);
        SuspendThread(python_thread);
        GetThreadContext(python_thread, &context);
        list_frames(context);
        SignalObjectAndWait(dump_wanted, dump_written, INFINITE, FALSE);
        ResumeThread(python_thread);
    }
    if (!samples) {
        while (!shared->has_crashed) Sleep(10);
        list_frames(*shared->exception.ExceptionPointers->ContextRecord);
        SignalObjectAndWait(dump_wanted, dump_written, INFINITE, FALSE);
    }
    return TerminateProcess(GetCurrentProcess(), 0);
}

// It has next to no stack after an overflow, so the other thread does the work.
static LONG WINAPI on_crash(EXCEPTION_POINTERS *pointers) {
    shared->exception = (MINIDUMP_EXCEPTION_INFORMATION){GetCurrentThreadId(), pointers, TRUE};
    shared->has_crashed = 1;
    for (;;) YieldProcessor();
}

// Wine's abort only exits.
static void on_abort(int number) { RaiseException(STATUS_FATAL_APP_EXIT, EXCEPTION_NONCONTINUABLE, 0, NULL); }

#define CALL(module, name, ...) ((void *(*)())(void *)GetProcAddress(module, name))(__VA_ARGS__)

static int run_python(const char *code) {
    HMODULE python = LoadLibraryA("python312.dll");
    if (!python) return 1;
    python_thread = OpenThread(THREAD_ALL_ACCESS, FALSE, GetCurrentThreadId());
    CreateThread(NULL, 0, watch, NULL, 0, NULL);
    CALL(python, "Py_Initialize");
    CALL(python, "PySys_SetObject", "unreadable", CALL(python, "PyMemoryView_FromMemory", (void *)8, 4096LL, 0x100));
    CALL(GetModuleHandleA("ucrtbase.dll"), "signal", SIGABRT, on_abort);
    AddVectoredExceptionHandler(1, on_crash);
    shared->is_running = 1;
    CALL(python, "PyRun_SimpleString", code);
    return 1;
}

static int write_dumps(const char *name) {
    STARTUPINFOA startup = {sizeof startup};
    PROCESS_INFORMATION child;
    if (!CreateProcessA(NULL, GetCommandLineA(), NULL, NULL, TRUE, 0, NULL, NULL, &startup, &child)) return 1;
    HANDLE events[] = {dump_wanted, child.hProcess};
    // With no module loaded, Wine's dbghelp leaves unwind data out of the dump, as Windows does.
    SymInitialize(child.hProcess, NULL, FALSE);
    for (int count = 1; WaitForMultipleObjects(2, events, FALSE, 100000) == WAIT_OBJECT_0; count++) {
        char path[MAX_PATH];
        snprintf(path, sizeof path, "%s-%d.dmp", name, count);
        HANDLE file = CreateFileA(path, GENERIC_READ | GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);
        void *exception = shared->has_crashed ? &shared->exception : NULL;
        if (!MiniDumpWriteDump(child.hProcess, child.dwProcessId, file, MiniDumpNormal, exception, NULL, NULL)) break;
        CloseHandle(file);
        printf("%s", path);
        for (int index = 0; index < shared->depth; index++) printf(" 0x%llx", shared->frames[index]);
        printf("\n");
        SetEvent(dump_written);
    }
    DWORD code;
    GetExitCodeProcess(child.hProcess, &code);
    TerminateProcess(child.hProcess, 1);
    return code != 0;
}

int main(int count, char **arguments) {
    if (count != 4) return 2;
    samples = atoi(arguments[2]);
    dump_wanted = CreateEventA(NULL, FALSE, FALSE, "python host: dump wanted");
    dump_written = CreateEventA(NULL, FALSE, FALSE, "python host: dump written");
    HANDLE memory = CreateFileMappingA(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0, sizeof *shared, "python host");
    BOOL is_child = GetLastError() == ERROR_ALREADY_EXISTS;
    shared = MapViewOfFile(memory, FILE_MAP_WRITE, 0, 0, 0);
    return is_child ? run_python(arguments[3]) : write_dumps(arguments[1]);
}
