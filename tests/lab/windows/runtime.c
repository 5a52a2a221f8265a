/* What x64 Rust programs need from Visual C++'s static start-up code, beside msvcrt.dll. */
typedef void (*callback)(void);
int __getmainargs(int *count, char ***arguments, char ***environment, int expand, int *mode);
void _initterm(const callback *first, const callback *last);
void exit(int code);

/* The linker sorts sections by name, so these enclose what other objects put between them. */
#define SECTION(name) __attribute__((used, section(name)))
SECTION(".CRT$XCA") static const callback first_initialiser = 0;
SECTION(".CRT$XCZ") static const callback last_initialiser = 0;
SECTION(".CRT$XLA") static const callback before_thread_callbacks = 0;
SECTION(".CRT$XLZ") static const callback after_thread_callbacks = 0;
SECTION(".tls") char _tls_start = 0;
SECTION(".tls$ZZZ") char _tls_end = 0;

/* IMAGE_TLS_DIRECTORY64 */
unsigned long _tls_index;
SECTION(".rdata$T") const void *const _tls_used[] = {&_tls_start, &_tls_end, &_tls_index, &before_thread_callbacks + 1, 0};

/* Referred to by code that uses floating point, by panics, and by large stack frames. */
int _fltused;
const void *const type_info_table __asm__("??_7type_info@@6B@") = 0;
__asm__(".text\n.globl __chkstk\n__chkstk: jmp ___chkstk_ms");

/* A DLL has no main of its own. */
__attribute__((weak)) int main(int count, char **arguments) { return 1; }

void mainCRTStartup(void) {
    int count, mode = 0;
    char **arguments, **environment;
    __getmainargs(&count, &arguments, &environment, 0, &mode);
    _initterm(&first_initialiser, &last_initialiser);
    exit(main(count, arguments));
}

int _DllMainCRTStartup(void *module, unsigned long reason, void *reserved) {
    enum { PROCESS_ATTACH = 1 };
    if (reason == PROCESS_ATTACH) _initterm(&first_initialiser, &last_initialiser);
    return 1;
}
