#!/bin/sh
# Puts Lua sources under their module names.
#
#   embed.sh source FILE...        prints them as C, for modules/core/sources.h
#   embed.sh copy FOLDER FILE...   copies them into FOLDER as `require` would find them
set -eu

# modules/nn/init.lua is sojourn/nn/init.lua, envs/init.lua sojourn/envs/init.lua, scripts/agents/x.lua sojourn/agents/x.lua
place() {
    case $1 in
    envs/*) echo "sojourn/$1" ;;
    *.py) echo "sojourn/envs/gym/$(basename "$1" .py).lua" ;;
    *) echo "sojourn/${1#*/}" ;;
    esac
}

# A file of Python becomes a module that returns its text.
as_lua() {
    case $1 in
    *.py) echo 'return [==[' && cat "$1" && echo ']==]' ;;
    *) cat "$1" ;;
    esac
}

action=$1
shift
if [ "$action" = copy ]; then
    folder=$1
    shift
    for file in "$@"; do
        target=$folder/$(place "$file")
        mkdir -p "${target%/*}"
        cp "$file" "$target"
    done
    exit
fi

echo '#include "core/sources.h"'
echo 'const Source embedded_sources[] = {'
for file in "$@"; do
    path=$(place "$file")
    module=${path%.lua}
    echo "{\"$(echo "${module%/init}" | tr / .)\", \"=$path\", (const unsigned char *)"
    as_lua "$file" | LC_ALL=C sed -e 's/[\\"?]/\\&/g' -e 's/^/"/' -e 's/$/\\n"/'
    echo ", $(as_lua "$file" | wc -c)},"
done
echo '{0}};'
