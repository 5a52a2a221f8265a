# linux.sh [OPTION...]: builds host and its libraries into build/, with stripped copies in device/.
mkdir -p build device
library() { clang-19 -g -fPIC -shared -Wl,--build-id -DNAME="$1" plugin.c -o "build/lib$1.so" "${@:2}"; }
library gnu -fuse-ld=bfd "$@"
library lld -fuse-ld=lld-19 "$@"
library packed -fuse-ld=bfd -Wl,-z,noseparate-code "$@"
library late -fuse-ld=lld-19 "$@"
clang-19 -g "$@" -Wl,--build-id host.c -Lbuild -lgnu -llld -lpacked '-Wl,-rpath,$ORIGIN' -o build/host
for file in build/*; do strip "$file" -o "device/${file#build/}"; done
