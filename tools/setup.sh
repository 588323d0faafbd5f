#!/bin/sh
# What Sojourn needs from the system, in the groups build, test, fuzz, arm, lint and python.
#
#   setup.sh check GROUP...     names what is missing, and fails if anything is
#   setup.sh install GROUP...   installs what is missing, on Debian and its kin
#   setup.sh include-flags | library-flags | tools-folder | python
#
# Headers are looked for as the build does it: with CC, CPPFLAGS, CFLAGS and what pkg-config says.
set -eu

compiler=${CC:-cc}

# Debian lacks lua-language-server. It comes from conda-forge, through micromamba, into this folder.
tools=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}/sojourn/tools
PATH=$PATH:$tools/bin

# So does the Python that the tests of the two bridges use. SOJOURN_PYTHON names another.
python=${SOJOURN_PYTHON:-$tools-python/bin/python}

has() { command -v "$1" >/dev/null 2>&1; }

lua_package() {
    for name in lua5.4 lua-5.4 lua54 lua; do
        pkg-config --exists "$name >= 5.4" "$name < 5.5" 2>/dev/null && echo "$name" && return
    done
    return 1
}

# Include paths count as the system's, so that warnings are about our code alone.
include_flags() {
    for name in "$(lua_package || true)" jansson openblas lapacke libedit; do
        pkg-config --cflags "$name" 2>/dev/null || true
    done | sed 's/-I/-isystem /g' | tr '\n' ' '
}

has_header() {
    # The flags may hold quotes, which the shell reads in a recipe of make too.
    echo "#include <$1>" | eval "$compiler $(include_flags) ${CPPFLAGS:-} ${CFLAGS:-} -E -x c -" >/dev/null 2>&1
}

has_library() { PATH=$PATH:/sbin:/usr/sbin ldconfig -p | grep -qF "$1"; }

has_lua_module() {
    for folder in /usr/share /usr/local/share "${HOME:-}/.luarocks/share"; do
        [ -e "$folder/lua/5.4/$1" ] && return
    done
    return 1
}

# Prints a line for each thing missing: its Debian package or "-", then what it is.
missing() {
    case $1 in
    build)
        has "${compiler%% *}" || echo "gcc a C11 compiler (GCC 12 or later, or Clang)"
        has_header stdio.h || echo "libc6-dev the C library's headers"
        has pkg-config || echo "pkg-config pkg-config"
        lua_package >/dev/null || echo "liblua5.4-dev Lua 5.4, with its headers"
        has_header openblas_config.h || echo "libopenblas-dev OpenBLAS, with its headers"
        has_header lapacke.h || echo "liblapacke-dev LAPACKE, with its headers"
        has_header csv.h || echo "libcsv-dev libcsv, with its headers"
        has_header utf8proc.h || echo "libutf8proc-dev utf8proc, with its headers"
        has_header zlib.h || echo "zlib1g-dev zlib, with its headers"
        has_header minizip/unzip.h || echo "libminizip-dev minizip, with its headers"
        has_header jansson.h || echo "libjansson-dev Jansson, with its headers"
        has_header histedit.h || echo "libedit-dev libedit, with its headers"
        has_header sha2.h || echo "libmd-dev libmd, with its headers"
        ;;
    test)
        has_lua_module busted/runner.lua || echo "lua-busted busted, for Lua 5.4"
        has script || echo "bsdutils script, from util-linux, which gives the prompt's tests a terminal"
        [ -e /usr/share/i18n/locales/de_DE ] || echo "locales the sources of locales, for one with a decimal comma"
        has_library librsvg-2.so.2 || echo "librsvg2-2 librsvg, for charts as PDF and PNG"
        [ -d /usr/share/fonts ] || echo "fonts-dejavu-core a font for their text"
        has mpirun || echo "openmpi-bin Open MPI"
        has ip || [ -x /usr/sbin/ip ] || echo "iproute2 ip, which gives the tests of MPI a network of their own"
        ;;
    fuzz)
        has clang || echo "clang Clang"
        ls "$(clang -print-runtime-dir 2>/dev/null)"/libclang_rt.fuzzer*.a >/dev/null 2>&1 ||
            echo "libclang-rt-dev libFuzzer and Clang's sanitizers"
        ;;
    arm)
        has aarch64-linux-gnu-gcc || echo "gcc-aarch64-linux-gnu GCC for 64-bit Arm"
        echo "#include <stdio.h>" | aarch64-linux-gnu-gcc -E -x c - >/dev/null 2>&1 ||
            echo "libc6-dev-arm64-cross the C library for 64-bit Arm"
        has qemu-aarch64 || echo "qemu-user QEMU's emulator of single programs"
        ;;
    python)
        "$python" -c 'import gymnasium, mypy, pytest, ruff, setuptools' 2>/dev/null ||
            echo "- a Python with Gymnasium, pytest, Ruff, mypy and setuptools (conda-forge)"
        ;;
    lint)
        has clang-format || echo "clang-format clang-format"
        has clang-tidy || echo "clang-tidy clang-tidy"
        has luacheck || echo "lua-check luacheck"
        has lua-language-server || echo "- lua-language-server (conda-forge)"
        ;;
    esac
}

action=$1
shift
case $action in
include-flags) include_flags && exit ;;
library-flags) pkg-config --libs "$(lua_package)" jansson && exit ;;
tools-folder) echo "$tools" && exit ;;
python) echo "$python" && exit ;;
esac

wanted=$(for group in "$@"; do missing "$group"; done)
[ -n "$wanted" ] || exit 0

from_conda() { # START_OF_WHAT_IS_MISSING FOLDER PACKAGE...
    [ "$action" = install ] && echo "$wanted" | grep -q "^- $1" && has micromamba || return 0
    shift
    micromamba create -y -q --override-channels -c conda-forge -p "$@"
}
from_conda lua-language-server "$tools" lua-language-server=3.17.1
from_conda "a Python" "$tools-python" gymnasium=1.3 pytest ruff=0.16 mypy=1.20 pip setuptools types-setuptools

packages=$(echo "$wanted" | grep -v '^- ' | cut -d ' ' -f 1 | tr '\n' ' ')
if [ "$action" = install ] && has apt-get && [ -n "$packages" ]; then
    as_root=
    [ "$(id -u)" -eq 0 ] || as_root=sudo
    echo "installing $packages"
    $as_root apt-get update -qq || echo "could not refresh the package lists; trying with those at hand" >&2
    # shellcheck disable=SC2086
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages
fi
[ "$action" = check ] || exec "$0" check "$@"

{
    echo "Sojourn needs these, which are missing:"
    echo "$wanted" | while read -r package what; do
        if [ "$package" = - ]; then echo "  $what"; else echo "  $what (Debian: $package)"; fi
    done
    if has apt-get; then
        echo "To install them: tools/setup.sh install $* (\`make setup\` covers building and testing)"
    else
        echo "Install them with this system's package manager."
    fi
    echo "For what is installed in another place, set CPPFLAGS=-I..., LDFLAGS=-L... or PKG_CONFIG_PATH."
} >&2
exit 1
