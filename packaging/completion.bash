# Bash completion for sojourn. Names and options come from the executable itself.
#
# It never asks about a user's script or run, since answering would run that script.

# The first column of a section of `sojourn list`.
_sojourn_names() { # EXECUTABLE SECTION
    "$1" list 2>/dev/null | awk -v section="$2" '/^[a-z]/ { inside = $1 == section } inside && /^  [^ ]/ { print $1 }'
}

# What `sojourn list` gives an experiment under a label, such as "presets:".
_sojourn_listed() { # EXECUTABLE EXPERIMENT LABEL
    "$1" list 2>/dev/null | awk -v name="$2" -v label="$3" '
        /^envs/ { exit }
        /^  [^ ]/ { inside = $1 == name; current = ""; next }
        inside { for (i = 1; i <= NF; i++) if ($i ~ /:$/) current = $i; else if (current == label) print $i }'
}

# The help on a command's own options, and on those of a shipped experiment if the command takes them.
_sojourn_help() { # EXECUTABLE COMMAND EXPERIMENT
    "$1" help "$2" 2>/dev/null
    [[ $2 == run || $2 == baselines || $2 == eval || $2 == sweep ]] || return 0
    if _sojourn_names "$1" experiments | grep -qxF -- "$3"; then "$1" run "$3" --help 2>/dev/null; fi
}

_sojourn_keys() { # EXECUTABLE COMMAND EXPERIMENT
    _sojourn_help "$@" | sed -n 's/^  \([a-z][a-z0-9_.]*\).*/\1=/p' | sort -u
}

# The words that the help lists for an option, after "It is one of:".
_sojourn_choices() { # EXECUTABLE COMMAND EXPERIMENT KEY
    _sojourn_help "$1" "$2" "$3" | awk -v key="$4" '!/^   / { split($1, name, "="); inside = name[1] == key } inside' |
        tr -s ' \n' ' ' | sed -n 's/.*It is one of: \([^.]*\)\..*/\1\n/p' | tr -s ', ' '\n'
}

_sojourn_experiment_of() { # RUN
    sed -n 's/^ *"experiment": *"\([a-z_]*\)".*/\1/p' "$1/config.json" 2>/dev/null | head -n 1
}

# Folders, and the files with one of these endings.
_sojourn_paths() { # START ENDING...
    local start=$1 ending
    shift
    compgen -d -S / -- "$start"
    for ending; do compgen -f -X "!*$ending" -- "$start"; done
}

_sojourn_values() { # EXECUTABLE COMMAND EXPERIMENT KEY START
    case $4 in
    preset | recipe) _sojourn_listed "$1" "$3" "${4}s:" ;;
    env) _sojourn_names "$1" envs && echo gym: && _sojourn_paths "$5" .lua .so .py ;;
    from) _sojourn_names "$1" experiments && _sojourn_names "$1" envs ;;
    checkpoint | eval.checkpoint) printf '%s\n' latest best ;;
    *) _sojourn_choices "$@" ;;
    esac
}

# Every word that may come next, a line each.
_sojourn_candidates() { # CURRENT EXECUTABLE WORD...
    local current=$1 sojourn=$2 command=${3-} experiment=${4-} position=$(($# - 2))
    case $command in
    resume | eval | task) experiment=$(_sojourn_experiment_of "${4-}") ;;
    esac
    if [[ $current == *=* ]]; then
        local key=${current%%=*}
        _sojourn_values "$sojourn" "$command" "$experiment" "${key#--}" "${current#*=}"
        return
    fi
    case $position:$command in
    0: | 1:help)
        printf '%s\n' list run baselines solve resume eval task sweep compare report export new help
        [[ $command ]] || { printf '%s\n' --help --version && compgen -f -X '!*.lua' -- "$current"; }
        ;;
    1:run | 1:baselines | 1:sweep) _sojourn_names "$sojourn" experiments && _sojourn_paths "$current" .lua .py ;;
    1:solve) _sojourn_names "$sojourn" envs && _sojourn_paths "$current" .lua .so ;;
    1:resume | 1:eval | 1:task | 1:report | 1:export | 1:compare) _sojourn_paths "$current" ;;
    1:new) printf '%s\n' env experiment ;;
    2:task) _sojourn_listed "$sojourn" "$experiment" tasks: | grep -vx explain; echo explain ;;
    3:new) echo from= ;;
    *:compare) _sojourn_paths "$current"; _sojourn_keys "$sojourn" compare "" ;;
    *:resume) printf '%s\n' iterations= python= && _sojourn_keys "$sojourn" resume "" ;;
    *:run | *:baselines | *:sweep)
        _sojourn_keys "$sojourn" "$command" "$experiment"
        [[ "$* " != *" env=gym:"* && "$* " != *".py "* ]] || printf '%s\n' python= env.kwargs=
        ;;
    *:eval | *:task | *:solve | *:export) _sojourn_keys "$sojourn" "$command" "$experiment" ;;
    esac
}

_sojourn() {
    # COMP_WORDS is cut at each "=", so the line is split again.
    local line=${COMP_LINE:0:COMP_POINT} words current='' candidate kept=''
    read -ra words <<<"$line"
    if [[ $line != *[[:space:]] ]]; then
        current=${words[-1]}
        unset 'words[-1]'
    fi
    [[ $current != *=* || $COMP_WORDBREAKS == *=* ]] || kept=${current%%=*}=

    COMPREPLY=()
    while IFS= read -r candidate; do
        [[ $current != --* || $current == *=* || $candidate != *= ]] || candidate=--$candidate
        [[ $candidate != "${current#*=}"* ]] || COMPREPLY+=("$kept$candidate")
    done < <(_sojourn_candidates "$current" "${words[@]/#\~\//$HOME/}")

    # "filenames" has readline quote what the shell would otherwise expand.
    [[ ${COMPREPLY[0]-} == *= ]] || compopt -o filenames 2>/dev/null
    [[ ${COMPREPLY[0]-} != *[=/:] ]] || compopt -o nospace 2>/dev/null
    return 0
}

complete -o default -F _sojourn sojourn
