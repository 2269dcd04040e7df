#!/bin/sh
# A client with a mixed load, until it is told to stop. It tells the ledger what the daemon has promised it.
# With `nested` it is part of a job, and only waits for two others.
job=$(dirname "$0")/job.sh
read -r self </proc/sys/kernel/random/uuid
count=0

note() { echo "$*" >>"$LEDGER"; }

# Usage: submit KIND [OPTIONS]. Leaves $id empty unless the job was acknowledged.
submit() {
    kind=$1 token=$self-$((count += 1))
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
submit_surely() {
    token=$self-$((count += 1))
    until id=$(wpctl submit --key "$token" "$job" "$1" "$token"); do sleep 0.01; done
    note ack "$id" "$token"
}

check_run() {
    token=$self-$((count += 1))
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
    token=$self-$((count += 1))
    output=$(seq 20 | wpctl map -k --label "$token" "$@") || return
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

if [ "${1:-}" = nested ]; then
    submit_surely child
    wpctl wait "$id" && check_run
    exit
fi

# The call that is under way is finished first, so that no `run` loses its caller.
trap exit TERM
while :; do
    submit long --need device
    long=$id
    submit_surely plain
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
    check_map --retries 12 echo
    [ $((count % 7)) -ne 0 ] || wpctl reload --restart warm
    [ $((count % 7)) -ne 1 ] || wpctl reload --restart many
    id=$long
    follow
done >/dev/null 2>&1
