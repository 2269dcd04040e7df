#!/bin/sh
# The model test's one job: `job.sh TOKEN` is a command, and `job.sh` alone a handler.
# What it prints and how it ends follow from its token, id and attempt, as `Work` in plan.py says.
# It notes its start and its finish in a file that wpd knows nothing of.
here=${0%/*}

begin() {
	echo "start $id $attempt $1 $WPD_POOL" >>"$here/notes"
	IFS=- read -r _ out err failures nap later_nap inner <<-EOF
		$1
	EOF
	[ "$attempt" = 1 ] || nap=$later_nap
	code=$((failures >> (attempt - 1) & 1 ? 10 + attempt : 0))
}

# Each line is one write of 32 bytes, so output that is cut short ends with a whole line.
lines() {
	n=0
	while [ $((n += 1)) -le $(($2 + attempt)) ]; do
		printf '%06d %04d %s %017d\n' "$id" "$attempt" "$1" "$n"
	done
}

rest() {
	[ "$nap" = 0 ] || sleep "$nap"
}

finish() {
	echo "finish $id $attempt $1" >>"$here/notes"
}

if [ $# = 1 ]; then
	id=$WPD_JOB_ID attempt=$WPD_ATTEMPT
	begin "$1"
	# So that a running job is sometimes found with none of its output, and sometimes with a part.
	[ $((attempt % 2)) = 1 ] || rest
	lines o "$out"
	[ $((attempt % 2)) = 0 ] || rest
	[ -z "$inner" ] || wpctl run -p commands "$0" "$inner" >"$here/$id.$attempt.out" 2>"$here/$id.$attempt.err"
	inner_code=$?
	lines e "$err" >&2
	finish "$inner_code"
	exit "$code"
fi

# Long answers are not written in one piece, so they take a lock.
handle() {
	begin "$1"
	rest
	finish 0
	{
		[ "${WPD_CONCURRENCY:-1}" = 1 ] || flock 9
		if [ "$code" = 0 ]; then
			printf '{"id": %d, "result": "%06d %04d r %0*d"}\n' "$id" "$id" "$attempt" $((32 * (out + attempt))) 0
		else
			printf '{"id": %d, "error": "as planned"}\n' "$id"
		fi
	} >&4 9<"$0"
}

echo '{"ready": true}' >&4
while IFS=:, read -r _ id _ attempt payload <&3; do
	token=w${payload#*\"w}
	if [ "${WPD_CONCURRENCY:-1}" = 1 ]; then handle "${token%%\"*}"; else handle "${token%%\"*}" & fi
done
wait
