# Completion for reservoir and reservoird. Commands and options come from their --help.

_reservoird_complete() {
    local word=${COMP_WORDS[COMP_CWORD]} call=("$1") choices
    if [[ ${1##*/} == reservoir && $COMP_CWORD -eq 1 ]]; then
        choices=$("$1" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p')
    elif [[ $word == -* ]]; then
        [[ ${1##*/} == reservoir ]] && call+=("${COMP_WORDS[1]}")
        choices=$("${call[@]}" --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]*')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _reservoird_complete reservoir reservoird
