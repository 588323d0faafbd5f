#!/bin/sh
# Lays Sojourn out under $DESTDIR$PREFIX. Run it through make, from the root of the checkout.
#
#   install.sh stage EXECUTABLE LUA_SOURCE...     for a package, whose manager keeps the list of files
#   install.sh install EXECUTABLE LUA_SOURCE...   the same, in place of an earlier install, and with that list
#   install.sh uninstall                          removes the files on the list, and no others
set -eu
umask 022

case $PREFIX in
/*) ;;
*) echo "PREFIX must be a path from the root, got $PREFIX" >&2 && exit 2 ;;
esac
root=${DESTDIR:-}$PREFIX
list=share/sojourn/installed.txt

lay_out() { # FOLDER EXECUTABLE LUA_SOURCE...
    target=$1
    version=$("$2" -e 'print(require("sojourn").version)')
    install -D -m 755 "$2" "$target/bin/sojourn"
    shift 2
    install -D -m 644 modules/envs/sojourn_env.h "$target/include/sojourn_env.h"
    install -D -m 644 packaging/completion.bash "$target/share/bash-completion/completions/sojourn"
    mkdir -p "$target/share/man/man1" "$target/share/pkgconfig"
    sed "s/@VERSION@/$version/" packaging/sojourn.1 >"$target/share/man/man1/sojourn.1"
    {
        printf 'prefix=%s\n' "$PREFIX" | sed "s/[ '\"#\\\\]/\\\\&/g"
        sed "s/@VERSION@/$version/" packaging/sojourn.pc.in
    } >"$target/share/pkgconfig/sojourn.pc"

    # By name, so that what a user has built or run among the examples stays behind.
    find examples -name runs -prune -o -type f \( -name '*.lua' -o -name '*.c' -o -name '*.csv' -o -name Makefile \) \
        -print | while read -r file; do install -D -m 644 "$file" "$target/share/sojourn/$file"; done
    find README.md docs -type f 2>/dev/null |
        while read -r file; do install -D -m 644 "$file" "$target/share/doc/sojourn/$file"; done
    tools/embed.sh copy "$target/share/sojourn/types" "$@"
    find "$target/share/sojourn/types" -type f -exec chmod 644 {} +
}

uninstall() {
    while read -r file; do rm -f "$root/$file"; done <"$root/$list"
    rm "$root/$list"
    for folder in share/sojourn share/doc/sojourn; do
        [ ! -d "$root/$folder" ] || find "$root/$folder" -depth -type d -empty -delete
    done
}

action=$1
shift
case $action in
stage) lay_out "$root" "$@" ;;
install)
    staged=$(mktemp -d)
    trap 'rm -rf "$staged"' EXIT
    lay_out "$staged" "$@"
    [ ! -f "$root/$list" ] || uninstall
    mkdir -p "$root/share/sojourn"
    (cd "$staged" && find . -type f | cut -c 3- | sort) >"$root/$list"
    # Files alone, so that the folders which exist keep their owners and modes.
    tar -C "$staged" -cf - -T "$root/$list" | tar -C "$root" -xf - --no-same-owner
    echo "installed $root/bin/sojourn"
    ;;
uninstall)
    [ -f "$root/$list" ] || { echo "make install has put nothing under $root; give the same PREFIX" >&2 && exit 1; }
    uninstall
    echo "removed Sojourn from $root"
    ;;
esac
