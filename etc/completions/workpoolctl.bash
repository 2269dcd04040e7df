# bash completion for workpoolctl and wpctl. The commands and options come from its --help.
# shellcheck shell=bash

_workpoolctl() {
    local program=${COMP_WORDS[0]} word=${COMP_WORDS[COMP_CWORD]} command='' arguments=0 words='' i
    local option=${COMP_WORDS[COMP_CWORD - 1]}

    # bash makes three words of --pool=gpu.
    [[ $option != = ]] || option=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word != = ]] || word=''

    for ((i = 1; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        -p | --pool | --socket | --label | --state | --priority | --timeout | --need | --payload | --restart | \
            --retries | --delay | --after | --after-any | --key | --unique | --coalesce | --group | --output | \
            -j | --jobs | --colsep | -n | --max-args | -I | --replace | --attempt | \
            --at | --on-end | --to | --since | --owner | --tail)
            [[ ${COMP_WORDS[++i]} != = ]] || ((i++))
            ;;
        -*) ;;
        *)
            # Past a job's first word, the words are the job's.
            case $command in submit | run | map) return ;; '') command=${COMP_WORDS[i]} ;; *) ((++arguments)) ;; esac
            ;;
        esac
    done

    case $option:$word:$command in
    -p:* | --pool:* | --to:* | --restart:*) words=$("$program" status 2>/dev/null | sed -n 's/^\([^ ]*\): .* running, .*/\1/p') ;;
    --need:*) words=$("$program" status 2>/dev/null | sed -n 's/^\([^ ]*\): .* slots taken$/\1/p') ;;
    --state:*) words='waiting queued running paused succeeded failed timed_out cancelled dropped skipped interrupted unsuccessful' ;;
    --socket:* | --label:* | --priority:* | --timeout:* | --retries:* | --delay:* | --key:* | --unique:*) ;;
    --coalesce:* | --group:* | --output:* | --colsep:* | -n:* | --max-args:* | -I:* | --replace:* | --attempt:*) ;;
    --at:* | --on-end:* | --since:* | --tail:*) ;;
    --owner:*) words=$(compgen -u) ;;
    *:-*) words=$("$program" ${command:+"$command"} --help 2>/dev/null | sed -n 's/^  [- ][^ ]* *\(--[a-z-]*\) .*/\1/p') ;;
    *:) words=$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p') ;;
    --after*:* | *:wait | *:list | *:show | *:log | *:cancel | *:retry | *:prioritize | *:clean | \
        *:edit | *:pause | *:resume | *:signal)
        if [[ $command:$arguments == signal:0 ]]; then
            words='HUP INT QUIT KILL USR1 USR2 ALRM TERM WINCH'
        else
            words=$("$program" list 2>/dev/null | awk 'NR > 1 { print $1 }')
        fi
        ;;
    *:daemon) words='start stop restart' ;;
    *:submit | *:run | *:map) words=$(compgen -c -- "$word") ;;
    esac
    for i in $words; do
        [[ $i != "$word"* ]] || COMPREPLY+=("$i")
    done
}

complete -o default -F _workpoolctl workpoolctl
[[ $(readlink "$(type -P wpctl)") != workpoolctl ]] || complete -o default -F _workpoolctl wpctl
