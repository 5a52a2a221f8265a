// One step of the system's own x64 unwinder, which gives the true stacks of python_host.c and bench/sampler.c.
#include <windows.h>

// Makes `context` its caller's. A function without unwind data has its return address on top of the stack.
static void unwind_frame(CONTEXT *context) {
    DWORD64 base, frame;
    void *data;
    RUNTIME_FUNCTION *function = RtlLookupFunctionEntry(context->Rip, &base, NULL);
    if (function) {
        RtlVirtualUnwind(UNW_FLAG_NHANDLER, base, context->Rip, function, context, &data, &frame, NULL);
    } else {
        context->Rip = *(DWORD64 *)context->Rsp;
        context->Rsp += 8;
    }
}
