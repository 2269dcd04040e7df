#compdef workpoolctl wpctl
# The commands and options come from its --help.

local program=$words[1] context state state_descr line
local -a found specs
local -A opt_args

[[ $program:t != wpctl || ${commands[wpctl]:A:t} == workpoolctl ]] || { _default; return }

_arguments -C '--socket[the socket]:socket:_files' --user --system --json --help --version '1:command:->command' '*::word:->rest'
if [[ $state == command ]]; then
    found=(${(f)"$($program --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*[ .][ .]\([a-z].*\)/\1:\2/p')"})
    _describe command found
    return
fi
[[ $state == rest ]] || return

specs=(${(f)"$($program $words[1] --help 2>/dev/null | sed -n \
    -e 's/^  [- ][^ ]* *\(--[a-z-]*\) [A-Z][^ ]*  *\(.*\)/\1[\2]:value:->\1/p' \
    -e 's/^  [- ][^ ]* *\(--[a-z-]*\)  *\([a-z].*\)/\1[\2]/p')"})
specs+=('-p[the pool]:pool:->--pool')
[[ $words[1] != map ]] || specs+=('-j[run at most N jobs at once]:count:')
case $words[1] in
submit | run | map) specs+=('(-)*:::job:_normal') ;;
backup) specs+=(':directory:_directories') ;;
daemon) specs+=('1:action:(start stop restart)') ;;
signal) specs+=('1:signal:(HUP INT QUIT KILL USR1 USR2 ALRM TERM WINCH)' '*:job:->job') ;;
wait | list | show | log | cancel | retry | prioritize | clean | edit | pause | resume) specs+=('*:job:->job') ;;
esac
state=
_arguments -C $specs

case $state in
--pool | --to | --restart) compadd -- ${(f)"$($program status 2>/dev/null | sed -n 's/^\([^ ]*\): .* running, .*/\1/p')"} ;;
--need) compadd -- ${(f)"$($program status 2>/dev/null | sed -n 's/^\([^ ]*\): .* slots taken$/\1/p')"} ;;
--state) _values -s , state waiting queued running paused succeeded failed timed_out cancelled dropped skipped interrupted unsuccessful ;;
--socket | --output | --on-end) _files ;;
--owner) _users ;;
job | --after | --after-any) compadd -- ${(f)"$($program list 2>/dev/null | awk 'NR > 1 { print $1 }')"} ;;
esac
