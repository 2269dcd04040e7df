# fish completion for workpoolctl, and for wpctl where this file has that name. The commands and options
# come from its --help.

function __workpoolctl_words
    set -l words (commandline -opc)
    argparse --ignore-unknown p/pool= j/jobs= socket= label= state= priority= timeout= need= payload= restart= \
        retries= delay= after= after-any= key= unique= coalesce= group= output= colsep= n/max-args= I/replace= attempt= \
        at= on-end= to= since= owner= tail= -- $words[2..] 2>/dev/null
    set -l given (string match -v -- '-*' $argv)

    switch "$words[-1]:"(commandline -ct)":$given"
        case '-p:*' '--pool:*' '--to:*' '--restart:*'
            $words[1] status 2>/dev/null | string replace -rf '^(\S+): .* running, .*' '$1'
        case '--need:*'
            $words[1] status 2>/dev/null | string replace -rf '^(\S+): .* slots taken$' '$1'
        case '--state:*'
            printf '%s\n' waiting queued running paused succeeded failed timed_out cancelled dropped skipped interrupted unsuccessful
        case '--owner:*'
            __fish_complete_users
        case '--at:*' '--since:*' '--tail:*' '--key:*' '--group:*'
            return
        case '--socket:*' '--output:*' '--on-end:*' '*:backup' '*:submit *' '*:run *' '*:map *'
            __fish_complete_path (commandline -ct)
        case '*:-*'
            $words[1] $given[1] --help 2>/dev/null | string replace -rf '^  .{3} (--[a-z-]+) (?:[A-Z]\S*)? +(.*)' '$1\t$2'
        case '*:'
            $words[1] --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*[ .][ .]\([a-z].*\)/\1\t\2/p'
        case '*:daemon'
            printf '%s\n' start stop restart
        case '*:signal'
            printf '%s\n' HUP INT QUIT KILL USR1 USR2 ALRM TERM WINCH
        case '*:submit' '*:run' '*:map'
            __fish_complete_command
        case '*:wait*' '*:list*' '*:show*' '*:log*' '*:cancel*' '*:retry*' '*:prioritize*' '*:clean*' \
            '*:edit*' '*:pause*' '*:resume*' '*:signal *'
            $words[1] list 2>/dev/null | string replace -rf '^ *(\d+) +(\S+).*' '$1\t$2'
    end
end

complete -c (basename (status filename) .fish) -f -a '(__workpoolctl_words)'
