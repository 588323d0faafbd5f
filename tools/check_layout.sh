#!/bin/sh
# The rules of docs/architecture.md that a search can check.
status=0

forbid() { # RULE, then what grep takes
    rule=$1
    shift
    if grep -rnE "$@"; then
        echo "^ $rule" >&2
        status=1
    fi
}

forbid "only runtime/ and *_lua.[ch] include Lua's headers" \
    '#include *[<"](lua|lauxlib|lualib)\.h|#include ".*_lua\.h"' modules envs --include='*.[ch]' --exclude='*_lua.[ch]'
forbid "a core never prints, exits or jumps" \
    '(^|[^_[:alnum:]])(f?printf|f?puts|perror|exit|abort|longjmp) *\(' modules envs --include='*.[ch]' --exclude='*_lua.[ch]'
forbid "scripts and examples use only the public API" 'require[ (]*"sojourn\.(core\.|.*\.native")' scripts examples
forbid "randomness comes from streams" 'math\.random(seed)?\(' modules envs scripts examples runtime

exit $status
