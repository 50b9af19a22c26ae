#!/usr/bin/env bash
# Builds dist/rabbet-*-manylinux_2_28_*.whl, which installs on RHEL 8 and anything later. Run it as ./dev wheel.
#
# The compiler is the usual one, but all that it links comes from conda-forge, whose builds need only an old glibc.
set -euo pipefail
cd "$(dirname "$0")/.."

glibc=2.28
machine=$(uname -m)
root=$PWD/build/wheel
tools=$root/tools
sysroot=$tools/$machine-conda-linux-gnu/sysroot
platform=$([[ $machine == x86_64 ]] && echo linux-64 || echo "linux-$machine")

command -v micromamba >/dev/null || { echo "This needs micromamba." >&2; exit 1; }
if [[ ! -x $tools/bin/auditwheel ]]; then
  micromamba create --quiet --yes --prefix "$tools" --channel conda-forge python=3.13 pip llvmdev=19 zlib zstd-static \
    "sysroot_$platform=$glibc" "gcc_impl_$platform=14" "libstdcxx-devel_$platform=14" patchelf
  "$tools/bin/python" -m pip install --quiet --disable-pip-version-check auditwheel
fi

# These libraries are only headers. They get a folder of their own, as the system's would hide the old glibc's.
mkdir -p "$root/include"
ln -sf /usr/include/{CLI,fmt,protozero,xbyak,xxhash.h} "$root/include"

gcc=("$tools/lib/gcc/$machine-conda-linux-gnu"/14*)
flags="--target=$machine-conda-linux-gnu --gcc-install-dir=${gcc[0]}"
settings=(CMAKE_SYSROOT="$sysroot" CMAKE_PREFIX_PATH="$root;$tools" LLVM_CONFIG="$tools/bin/llvm-config"
          CMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF CMAKE_SKIP_RPATH=ON)
rm -rf "$root/plain"
CC=clang-19 CXX=clang++-19 CFLAGS=$flags CXXFLAGS=$flags LDFLAGS=-static-libgcc \
  "$tools/bin/python" -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir "$root/plain" \
  --config-settings=build-dir="$root/build" "${settings[@]/#/--config-settings=cmake.define.}" .
PATH=$tools/bin:$PATH auditwheel repair --plat "manylinux_${glibc/./_}_$machine" --only-plat --wheel-dir dist "$root"/plain/*.whl
wheel=(dist/rabbet-*manylinux*.whl)
"$tools/bin/auditwheel" show "${wheel[-1]}"
du -h "${wheel[-1]}"

# The demo runs from the wheel, on a Python that has been made to load the old glibc.
"$tools/bin/python" -m venv --clear --copies "$root/old"
"$root/old/bin/python" -m pip install --quiet --disable-pip-version-check "${wheel[-1]}"
loader=("$sysroot"/lib64/ld-linux-*)
"$tools/bin/patchelf" --set-interpreter "${loader[0]}" --force-rpath --set-rpath "$sysroot/lib64:$tools/lib" "$root/old/bin/python"
"$root/old/bin/python" -c "import os; found = os.confstr('CS_GNU_LIBC_VERSION'); print(found); assert found == 'glibc $glibc'"
"$root/old/bin/python" examples/fit_oscillator.py
