#!/bin/sh
# The init of a guest whose power is cut. With `last` on the kernel's command line, it reports the jobs instead.
export PATH=/opt/wpd/usr/bin:/usr/sbin:/usr/bin WPD_SOCKET=/srv/store/wpd.sock LEDGER=/dev/ttyS1 LOCKS=/run
exec 3<"$LEDGER"
stty -F "$LEDGER" raw 115200
wpd --dir /srv/store &
until wpctl status >/dev/null 2>&1; do sleep 0.1; done

if [ "${1:-}" = last ]; then
    # These have lost the client that would have released them.
    echo releasing >"$LEDGER"
    wpctl edit --state waiting --now
    wpctl resume --state paused
    wpctl wait --idle
    { echo JOBS; wpctl list --all --json; wpctl log --json --state succeeded; echo DONE; } >"$LEDGER"
else
    for _ in 1 2 3; do "$(dirname "$0")/load.sh" & done
fi
wait
