#!/bin/bash
# Installs the committed tree into a temporary prefix, from a `meson dist` archive or from a clone, and uses the
# result from outside: the command, its completion, the man page, the examples and the library.
# usage: scripts/check-install.sh [dist|clone [MESON_OPTION...]]
source "$(dirname "$0")/common.sh"

need_packages "${BUILD_PACKAGES[@]}" git xz-utils
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone -q "file://$PWD" "$work/source"
cd "$work"
if [[ ${1:-dist} == dist ]]; then
  meson setup source/build source >/dev/null
  meson dist -C source/build --no-tests
  mv source clone
  mkdir source
  tar -xf clone/build/meson-dist/ptoc-*.tar.xz -C source --strip-components 1
fi

# The build folder lies where a checkout's does, so ccache, if there is one, can reuse that build's objects.
meson setup source/build source --prefix "$work/prefix" --libdir lib -Dtests=false "${@:2}" >/dev/null
meson install -C source/build --quiet
rm -rf source clone

export PATH=$work/prefix/bin:$PATH PKG_CONFIG_PATH=$work/prefix/lib/pkgconfig
examples=prefix/share/ptoc/examples
ptoc --version
ptoc check $examples/gemm.tile -D M=256 -D N=256 -D K=256
test -s prefix/share/man/man1/ptoc.1

source prefix/share/bash-completion/completions/ptoc
COMP_WORDS=(ptoc run --jit) COMP_CWORD=2
_ptoc ptoc
[[ ${COMPREPLY[*]} == --jitter ]]

read -ra flags <<<"$(pkg-config --cflags --libs ptoc)"
c++ -std=c++20 $examples/embed/scale.cpp "${flags[@]}" -o scale
./scale
