# Completion of muster for bash. Each reply is already quoted for its place in the line.
_muster() {
    local program=${1/#\~\//$HOME/} option reply
    type -P -- "$program" >/dev/null || program=muster
    COMPREPLY=()
    if [[ ${3-} == *[\<\>] ]]; then
        compopt -o default 2>/dev/null
        return 0
    fi
    {
        IFS= read -r option || return 0
        while IFS= read -r reply; do COMPREPLY+=("$reply"); done
    } < <(command "$program" __complete bash "${COMP_LINE:0:COMP_POINT}" "$2" "${COMP_TYPE-}" 2>/dev/null)
    [[ -z $option ]] || compopt -o "$option" 2>/dev/null
    return 0
}
complete -F _muster muster
