#!/bin/sh
# The concurrent handler of the mixed load. It answers with the payload, but first puts every third job off once.
work() {
    echo "enter $id" >>"$LEDGER"
    # Another job of the same group would hold this lock.
    { flock -n 9 || echo "together $id" >>"$LEDGER"; sleep "0.0$((id % 4))"; } 9>"$LOCKS/group-$group"
    if [ $((id % 3)) = 0 ] && [ "$attempt" = 1 ]; then
        echo "{\"id\": $id, \"retry_after\": 0.02}" >&4
    else
        echo "leave $id" >>"$LEDGER"
        echo "{\"id\": $id, \"result\": $payload}" >&4
    fi
}

echo '{"ready": true, "features": ["context"]}' >&4
while IFS=:, read -r _ id _ attempt _ payload context <&3; do
    group=${context#*\"group\":\"}
    group=${group%%\"*}
    work &
done
wait
