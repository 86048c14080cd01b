#!/usr/bin/env bash
# Checks exported C under GCC and Clang: its bits, its warnings, the sanitisers, and the header from C++.
# Usage: export.sh FOLDER [SEEDS], where FOLDER has `mmap` and `hunt`. It needs gcc, g++ and clang, on Linux.
set -euo pipefail
cd "$(dirname "$0")/../.."
bin=$1 seeds=${2:-10} scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
strict="-std=c99 -pedantic -Wall -Wextra -Werror"

for compiler in gcc clang; do
    export CC=$compiler CFLAGS=$strict
    for sample in segment canny mandelbrot; do
        "$bin/mmap" "samples/$sample.m" --target host --set isa=c --validate --threads 2 \
            $(grep -q '^input' "samples/$sample.m" && echo -i samples/photos/camera.png || echo --run --size 131x67) >/dev/null
    done
    "$bin/hunt" --family c --once --first 100 --count "$seeds"
done

# The address sanitiser must be in the process before the compiled export is loaded. It would only slow the compiler.
CC="env -u LD_PRELOAD gcc" CFLAGS="-O0 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all" \
    ASAN_OPTIONS=detect_leaks=0 LD_PRELOAD=$(gcc -print-file-name=libasan.so) \
    "$bin/hunt" --family c --once --first 200 --count $((2 * seeds))

for sample in samples/*.m; do
    name=$(basename "$sample" .m)
    "$bin/mmap" export "$sample" -o "$scratch/$name.c"
    echo "#include \"$name.h\"" >>"$scratch/all.cpp"
done
g++ -fsyntax-only -pedantic -Wall -Wextra -Werror "$scratch/all.cpp"
clang -fsyntax-only $strict "$scratch"/*.c
