#!/bin/sh
# Usage: job.sh KIND TOKEN. A job of the mixed load, which tells the ledger what it does.
echo "start $WPD_JOB_ID $WPD_ATTEMPT $2" >>"$LEDGER"
echo "place $WPD_JOB_ID $WPD_ATTEMPT $WPD_POOL ${TAPE:-none}" >>"$LEDGER"

# Whatever an earlier attempt left alive would still hold this lock.
if [ "$1" = parent ]; then
    exec 9>"$LOCKS/$WPD_JOB_ID"
    flock -n 9 || echo "overlap $WPD_JOB_ID" >>"$LEDGER"
    env -i setsid sleep 1000 &
fi

# And another job that had the same slot would hold this one.
if [ -n "$SLOT" ]; then
    exec 7>"$LOCKS/slot-$SLOT"
    flock -n 7 || echo "shared $WPD_JOB_ID" >>"$LEDGER"
    echo "slot $SLOT" >>"$LEDGER"
fi

echo "out $WPD_JOB_ID"
case $1 in
loud) seq 10000 ;;
flaky) [ "$WPD_ATTEMPT" -gt 1 ] || exit 3 ;;
attached | child) sleep 0.05 ;;
long) sleep 0.6 && seq 10 ;;
ticking) for tick in $(seq 20); do echo "$tick" && echo "tick $WPD_JOB_ID" >>"$LEDGER" && sleep 0.03; done ;;
nested) "$(dirname "$0")/load.sh" nested >/dev/null || exit ;;
esac
echo "end $WPD_JOB_ID" >>"$LEDGER"
