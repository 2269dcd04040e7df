#!/bin/sh
# A client with a mixed load, until it is told to stop. It tells the ledger what the daemon has promised it.
# With `nested` it is part of a job, and only waits for two others.
job=$(dirname "$0")/job.sh
read -r self </proc/sys/kernel/random/uuid
count=0

note() { echo "$*" >>"$LEDGER"; }
next_token() { token=$self-$((count += 1)); }

# Usage: submit KIND [OPTIONS]. Leaves $id empty unless the job was acknowledged.
submit() {
    kind=$1
    next_token
    shift
    if [ "$kind" = payload ]; then set -- "$@" --payload "\"$token\""; else set -- "$@" "$job" "$kind" "$token"; fi
    id=$(wpctl submit "$@")
    case $? in
    0) note ack "$id" "$token" ;;
    70) note unknown "$token" ;;
    *) note refused "$token" ;;
    esac
}

follow() {
    [ -n "$id" ] || return
    wpctl wait "$id"
    code=$?
    output=$(wpctl log "$id") && note outcome "$id" "$code" "$(echo "$output" | cksum)"
}

# As a client does that has to have its job exactly once: it asks again, under a key, until it is answered.
# Usage: submit_surely KIND --key|--coalesce [OPTIONS], after next_token.
submit_surely() {
    kind=$1 naming=$2
    shift 2
    until id=$(wpctl submit "$naming" "$token" "$@" "$job" "$kind" "$token"); do sleep 0.01; done
    note ack "$id" "$token"
}

# For a call that may be repeated.
surely() {
    while :; do
        wpctl "$@"
        code=$?
        [ $code = 69 ] || [ $code = 70 ] || return $code
        sleep 0.01
    done
}

# A change that has no reason to be refused.
change() { surely "$@" || note denied "$1" "$id" "$code"; }

on_end() { echo "echo hook $token \$WPD_STATE \$WPD_SUCCEEDED \$WPD_UNSUCCESSFUL >>$LEDGER"; }

check_run() {
    next_token
    output=$(wpctl run "$job" attached "$token")
    code=$?
    case $code in
    69) note refused "$token" ;;
    70) note unknown "$token" ;;
    *) note ran "$token" "$code" "$output" ;;
    esac
    [ "$code" -ne 69 ]
}

check_map() {
    next_token
    output=$({ [ "$1" != --csv ] || echo number; seq 20; } | wpctl map -k --label "$token" --on-end "$(on_end)" "$@") || return
    if [ "$output" = "$(seq 20)" ]; then note map "$token"; else note garbled "$token"; fi
}

# One client at a time, so that the pool always has three or four workers.
resize() {
    flock -n 8 || return
    case $(wpctl status --json -p default) in
    *'"max_workers":3,'*) wpctl add ;;
    *'"max_workers":4,'*) wpctl remove ;;
    *) return ;;
    esac && note resize
} 8>"$LOCKS/resize"

# Usage: pause_awhile [COMMAND...]. The command runs while the job is paused.
pause_awhile() {
    change pause "$id"
    # The answer does not wait for the job's runner, which after a kill only hears of it from the next daemon.
    surely list "$id"
    sleep 0.1
    note paused "$id"
    "$@"
    sleep 0.2
    note resuming "$id"
    change resume "$id"
}

# Its time keeps the job from starting before the changes, and then only the pause does.
check_edit() {
    next_token
    submit_surely plain --coalesce --at 'tomorrow 9:00' --on-end "$(on_end)"
    change edit "$id" --to spare --timeout 2h --retries 3 --need tape
    note edited "$id"
    pause_awhile change edit "$id" --now
    follow
}

# This edit races with the job's start.
check_move() {
    submit plain
    [ -n "$id" ] || return
    case $(wpctl edit --json "$id" --to spare) in *'"changed":1,'*) note moved "$id" ;; esac
}

check_freeze() {
    next_token
    submit_surely ticking --key -p spare --label "$token" --on-end "$(on_end)"
    ticking=$id
    submit plain -p spare --after "$token"
    [ -z "$id" ] || note behind "$id" "$ticking"
    id=$ticking
    pause_awhile change edit "$id" --timeout 2h
    follow
}

# A selection leaves out a job that has succeeded, so the retry may be repeated.
check_retry() {
    next_token
    submit_surely flaky --key -p spare --on-end "$(on_end)"
    surely wait "$id"
    note retrying "$id"
    change retry --key "$token" --to default
    note retried "$id"
    follow
}

# A process of its own, which finishes even if the client is told to stop, so that it leaves no job held.
steer() (
    read -r self </proc/sys/kernel/random/uuid
    for check; do "$check"; done
)

if [ "${1:-}" = nested ]; then
    next_token
    submit_surely child --key
    wpctl wait "$id" && check_run
    exit
fi

# The call that is under way is finished first, so that no `run` loses its caller.
trap 'wait; exit' TERM
round=$$
while :; do
    steer check_freeze check_move check_retry &
    steer check_edit &
    submit long --need device
    long=$id
    next_token
    submit_surely plain --key
    submit plain --need device
    submit nested
    check_run
    submit flaky --retries 2 --group ordered
    [ -z "$id" ] || submit plain --after "$id" --group ordered --priority 1
    follow
    submit loud
    follow
    submit parent --retries 1
    submit plain --delay 20ms
    for group in a b a c; do submit payload -p many --group "$group"; done
    submit payload -p warm
    follow
    check_map -p warm
    resize
    wpctl reload
    case $(((round += 1) % 4)) in
    0) check_map --retries 12 -j 2 printf '%s\n' ;;
    1) check_map --retries 12 -n 3 printf '%s\n' ;;
    2) check_map --retries 12 -X printf '%s\n' ;;
    3) check_map --csv --retries 12 printf '%s\n' '{number}' ;;
    esac
    [ $((count % 7)) -ne 0 ] || wpctl reload --restart warm
    [ $((count % 7)) -ne 1 ] || wpctl reload --restart many
    id=$long
    follow
    wait
done >/dev/null 2>&1
