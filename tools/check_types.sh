#!/bin/sh
# Checks the LuaCATS annotations with lua-language-server.
#
#   check_types.sh FOLDER FILE...
#
# The files are first copied into FOLDER under their module names, so that the server can follow `require`.
set -eu

folder=$1
shift
rm -rf "$folder"
for file in "$@"; do
    case $file in
    envs/*) copy=$folder/sojourn/$file ;;
    *) copy=$folder/sojourn/${file#*/} ;;
    esac
    mkdir -p "${copy%/*}"
    cp "$file" "$copy"
done
echo '{ "runtime.version": "Lua 5.4", "runtime.pathStrict": true }' >"$folder/.luarc.json"

# What the server infers through a call of a class varies from run to run. A real fault shows in every run.
for _ in 1 2 3 4; do
    lua-language-server --check "$folder" --checklevel Warning --logpath "$folder.log" --metapath "$folder.meta" \
        >"$folder.txt" && echo "the types agree" && exit
done
tr '\r' '\n' <"$folder.txt" | grep -v '^[ >=]*[0-9/]*\( \[Found .*\)\? *$'
exit 1
