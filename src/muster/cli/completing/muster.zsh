#compdef muster
# Completion of muster for zsh. compadd quotes what it inserts.
_muster() {
    local program=${${(Q)words[1]}/#\~\//$HOME/} kind text label
    local -a answer whole whole_labels partial partial_labels layout expl
    whence -p -- "$program" >/dev/null || program=muster
    answer=("${(@f)$(command "$program" __complete zsh "${(j: :)words[1,CURRENT]}" 2>/dev/null)}")
    case $answer[1] in
        files | folders)
            [[ $PREFIX == -*=* ]] && compset -P 1 '*='
            if [[ $answer[1] == files ]]; then _files; else _files -/; fi
            return
            ;;
        described) layout=(-l) ;;
    esac
    shift answer
    for kind text label in "${answer[@]}"; do
        if [[ $kind == whole ]]; then
            whole+=("$text") whole_labels+=("$label")
        else
            partial+=("$text") partial_labels+=("$label")
        fi
    done
    (( $#answer )) || return 1
    _description values expl value
    compadd "${expl[@]}" "${layout[@]}" -d whole_labels -a whole
    compadd "${expl[@]}" "${layout[@]}" -S '' -d partial_labels -a partial
    return 0
}
if [[ ${funcstack[1]-} == _muster ]]; then
    _muster "$@" # It was loaded from a folder of $fpath.
else
    (( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }
    compdef _muster muster
fi
