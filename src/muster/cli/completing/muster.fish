# Completion of muster for fish, which quotes what it inserts.
function __muster_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l word (commandline -ot)
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    command -q -- $program; or set program muster
    set -l answer (command $program __complete fish "$typed" $words[2..] "$word" 2>/dev/null)
    switch "$answer[1]"
        case files
            complete -C "__muster_takes_files $typed"
        case folders
            complete -C "__muster_takes_files $typed" | string match -r '.*/$'
        case '*'
            string join -- \n $answer[2..]
    end
end
complete -c muster -e
complete -c muster -f -a '(__muster_complete)'
