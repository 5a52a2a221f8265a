// twice and doubled have the same code, so /OPT:ICF folds them.
namespace shapes {
__declspec(dllexport) int twice(int x) { return x * 2 + 77; }
__declspec(dllexport) int doubled(int x) { return x * 2 + 77; }

struct Box {
    volatile int side;
    __forceinline int area() const { return side * side; /* step: area */ }
    __declspec(dllexport) int volume() const;
};

int Box::volume() const { return area() * side; }
}

extern "C" int __stdcall DllMain(void *, unsigned long, void *) { return 1; }
