#!/bin/bash
# build.sh [OUT [x86|x64 [TIMESTAMP]]]: builds the demo with LLVM 19, by default into bin/.
#
# The DLLs all keep the default base and switch ASLR off, as older products do.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${1:-$here/bin}"
out=$(cd "${1:-$here/bin}" && pwd) machine=${2:-x86} timestamp=${3:-1767225600}
PATH=$(llvm-config-19 --bindir):$PATH
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cp "$here"/src/*.c "$work" && cd "$work"

case $machine in
    x86) cpu=i686 dlltool=i386 suffix='' ;;
    x64) cpu=x86_64 dlltool=i386:x86-64 suffix='@*' ;;
    *) echo "build.sh: the machine is x86 or x64" >&2 && exit 2 ;;
esac

# Only x86 names carry the size of their arguments.
import_library() {
    local names=("${@:2}")
    printf '%s\n' "LIBRARY $1.dll" EXPORTS "${names[@]%$suffix}" >"$1.def"
    llvm-dlltool -m $dlltool -k -d "$1.def" -l "$1.lib"
}
import_library kernel32 GetModuleHandleA@4 GetCurrentProcess@0 GetCurrentProcessId@0 GetCurrentThreadId@0 \
    CreateFileA@28 CloseHandle@4 SetUnhandledExceptionFilter@4
import_library dbghelp MiniDumpWriteDump@28
import_library msvcrt __getmainargs printf fflush exit

# The made-up folder keeps this machine's paths out of the PDBs.
for source in *.c; do
    clang --driver-mode=cl --target=$cpu-pc-windows-msvc /c /Z7 /O2 /Gy /GS- /Zl /Brepro \
        '-fdebug-compilation-dir=C:\demo' -gno-codeview-command-line "$source"
done
link() {
    lld-link /nodefaultlib /machine:"$machine" /DEBUG /OPT:REF /MAP /MAPINFO:EXPORTS /DYNAMICBASE:NO \
        /timestamp:"$timestamp" '/pdbsourcepath:C:\demo' /pdbaltpath:%_PDB% "$@"
}
link /DLL /entry:DllMain codec.obj
link /DLL /entry:DllMain filter.obj
link /DLL /entry:DllMain render.obj codec.lib filter.lib
link /entry:start /subsystem:console viewer.obj render.lib kernel32.lib dbghelp.lib msvcrt.lib
cp ./*.dll ./*.exe ./*.map ./*.pdb "$out"
