#!/bin/sh
# Runs in a virtual machine with all of cgroup v2, and prints a line for each job that it tries.
set -eu
trap '[ $? -eq 0 ] || journalctl --no-pager -n 30' EXIT

dpkg -i /srv/wpd.deb >/dev/null
useradd -mG wpd ann
cat >/etc/wpd/wpd.conf <<'CONFIG'
stop_timeout = 0;
pools = {
  default = { max_workers = 2; };
  small = { memory_max = "50M"; tasks_max = 10; max_workers = 1; };
  tiny = { memory_max = "1M"; max_workers = 1; };
  roomy = { memory_max = "500M"; tasks_max = 1000; max_workers = 1; };
  kept = { memory_max = "50M"; tasks_max = 10; cpu_max = "50%"; min_workers = 3; max_workers = 3; };
  slow = { cpu_max = "20%"; job_timeout = "3s"; };
  rationed = { max_workers = "auto"; };
  machine = { max_workers = "auto"; };
  service = { max_workers = "auto"; };
  warm = {
    handler = ["perl", "-e", "open J, '<&=3'; open A, '>&=4'; select A; $| = 1; print qq(\\n); while (<J>) { ($id, $size) = /id.:(\\d+).*:(\\d+)/; $x = 'x' x $size; print qq({\"id\":$id}\\n) }"];
    user = "ann"; memory_max = "50M"; max_workers = 1; prefetch = 4;
  };
};
CONFIG
wpd --check
systemctl reload wpd
systemctl show wpd --property MainPID

try() {
    label=$1
    shift
    runuser -u ann -- wpctl submit --label "$label" "$@" >/dev/null
    runuser -u ann -- wpctl wait --label "$label" || :
}
cd /tmp
runuser -u ann -- wpctl submit --label neighbour sleep 1000
try hog -p small --shell 'dd if=/dev/zero of=/dev/null bs=200M count=1; exit 0'
# shellcheck disable=SC2046 # a word for each number
try long-command -p tiny true $(seq 120000)
try litter -p small --shell 'head -c 35M /dev/zero >/dev/shm/litter'
try after-litter -p small dd if=/dev/zero of=/dev/null bs=35M count=1
try ten-tasks -p small --shell 'for i in 1 2 3 4 5 6 7 8 9; do sleep 1 & done; wait'
try bomb -p small perl -e 'fork while 1'
try spinner -p slow --shell 'while :; do :; done'
try pair --shell 'for i in 1 2; do dd if=/dev/zero bs=60M count=1 | sleep 5 & done; wait'
wpctl pause -p warm >/dev/null
for job in before:10 greedy:200000000 after:10; do
    runuser -u ann -- wpctl submit -p warm --label "${job%:*}" --payload "${job#*:}" >/dev/null
done
wpctl resume -p warm >/dev/null
runuser -u ann -- wpctl wait -p warm || :

# The service's own limits are not the pool's.
systemctl set-property --runtime wpd-jobs MemoryMax=200M TasksMax=100
try past-the-services-memory -p roomy dd if=/dev/zero of=/dev/null bs=300M count=1
# shellcheck disable=SC2016 # it is Perl
try past-the-services-tasks -p roomy perl -e 'while (defined(my $child = fork)) { $child or exec "sleep", 100 } sleep 1; exit 3'

pgrep -cfx 'perl -e fork while 1' || :
systemctl show wpd --property MainPID

# Each job ends up with a tenth of the memory: first of the machine's, and then of the service's.
hoard() {
    kills=$(grep oom_kill /proc/vmstat)
    seq 48 | runuser -u ann -- wpctl map --detach -p "$1" --shell \
        ": {}; sleep 1; dd if=/dev/zero bs=$2K count=1 2>/dev/null | sleep 3" >/dev/null
    timeout 60 sh -c "until wpctl status -p $1 --json | grep -q 'no memory for more'; do sleep 1; done" &&
        echo "held back by the $1"
    runuser -u ann -- wpctl wait -p "$1" 2>/dev/null || :
    [ "$kills" != "$(grep oom_kill /proc/vmstat)" ] || echo "no kill in the $1: $(wpctl status -p "$1" --json)"
    runuser -u ann -- wpctl clean -p "$1" >/dev/null
}
systemctl set-property --runtime wpd-jobs MemoryMax=infinity TasksMax=infinity
hoard machine "$(awk '/MemTotal/ { print int($2 / 10) }' /proc/meminfo)"
systemctl set-property --runtime wpd-jobs MemoryMax=400M
hoard service 40960

# Half a CPU is not enough for more workers, although the machine has idle ones.
systemctl set-property --runtime wpd-jobs CPUQuota=50%
seq 20 | runuser -u ann -- wpctl map --detach -p rationed --shell ': {}; while :; do :; done' >/dev/null
sleep 12
echo "under a quota: $(wpctl status -p rationed --json)"
runuser -u ann -- wpctl cancel -p rationed >/dev/null
runuser -u ann -- wpctl wait -p rationed 2>/dev/null || :
runuser -u ann -- wpctl clean -p rationed >/dev/null
systemctl set-property --runtime wpd-jobs MemoryMax=200M TasksMax=100 CPUQuota=

job=$(runuser -u ann -- wpctl submit --shell 'cut -d: -f3 /proc/self/cgroup >frozen; exec sleep 999')
until [ -s frozen ]; do sleep 0.1; done
for command in pause resume; do
    was=$(cat "/sys/fs/cgroup$(cat frozen)/cgroup.freeze")
    wpctl "$command" "$job" >/dev/null
    timeout 20 sh -c "while grep -q $was '/sys/fs/cgroup$(cat frozen)/cgroup.freeze'; do sleep 0.1; done" || :
    echo "after $command: $(cat "/sys/fs/cgroup$(cat frozen)/cgroup.freeze")"
done
runuser -u ann -- wpctl cancel "$job" >/dev/null
runuser -u ann -- wpctl wait "$job" || :
runuser -u ann -- wpctl clean "$job" >/dev/null

# These jobs go past their limits only after the daemon has been replaced three times.
keep() {
    job=$(runuser -u ann -- wpctl submit -p kept --label "$1" --shell "touch $1; flock -s gate true; $2")
    until [ -e "$1" ]; do sleep 0.1; done
}
exec 9>gate
flock 9
keep kept-hog 'dd if=/dev/zero of=/dev/null bs=100M count=1; exit 0'
keep kept-bomb 'exec perl -e "fork while 1"'
# shellcheck disable=SC2016 # it is the job's
keep kept-reader 'cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup); echo kept: $(cat memory.max cpu.max)'
mkdir /run/systemd/system/wpd.service.d
printf '[Service]\nWatchdogSec=8s\n' >/run/systemd/system/wpd.service.d/quick.conf
systemctl daemon-reload
systemctl restart wpd
for signal in KILL STOP; do
    pid=$(systemctl show wpd --property MainPID --value)
    kill -"$signal" "$pid"
    while [ -e "/proc/$pid" ]; do sleep 0.5; done
    systemctl start wpd
done
journalctl --sync
journalctl -u wpd | grep -o 'Watchdog timeout'
exec 9>&-
runuser -u ann -- wpctl wait -p kept || :
wpctl log "$job"
try hog-afterwards -p small dd if=/dev/zero of=/dev/null bs=100M count=1
wpctl list --all --json

await_stop() {
    systemctl stop wpd.service 2>/dev/null
    while [ "$(systemctl is-active wpd-jobs)" = deactivating ]; do sleep 0.1; done
    echo "left after $1: $(grep -l '/wpd[-.]' /proc/[0-9]*/cgroup 2>/dev/null | wc -l) $(systemctl show wpd-jobs --property Result --value)"
}
await_stop "a stop"
keep last 'sleep 1000'
echo 'stop_timeot = 1;' >>/etc/wpd/wpd.conf
systemctl restart wpd 2>/dev/null || echo "still running: $(pgrep -cfx 'sleep 1000')"
await_stop "a failed start"

# A user's own daemon, whose quota fills up and is raised.
truncate -s 400M /srv/disk
mkfs.ext4 -qO quota /srv/disk
mount -o loop,usrquota /srv/disk /mnt
chown ann /mnt
setquota -u ann 0 60000 0 0 /mnt
as_ann() {
    runuser -u ann -- env WPD_SOCKET=/mnt/store/wpd.sock "$@"
}
as_ann wpd --dir /mnt/store 2>/dev/null &
until as_ann wpctl pause >/dev/null 2>&1; do sleep 0.1; done
seq 300 | as_ann wpctl map --detach echo >/dev/null
as_ann dd if=/dev/zero of=/mnt/filler bs=64K 2>/dev/null || :
yes "$(head -c 10000 /dev/zero | tr '\0' x)" | head -n 3000 | as_ann wpctl map --detach --label refused true 2>&1 || echo "over quota: $?"
as_ann wpctl cancel --label refused >/dev/null || :
# shellcheck disable=SC2046 # a word for each id
as_ann wpctl cancel $(seq 2 300) >/dev/null
as_ann wpctl clean --state cancelled >/dev/null
rm /mnt/filler
as_ann wpctl resume >/dev/null
echo "within quota: $(as_ann wpctl log -f 1) $(as_ann wpctl run echo again </dev/null)"

job=$(as_ann wpctl submit --at "$(date -u -d '1 day' +%FT%TZ)" echo on time)
echo "a day early: $(as_ann wpctl show "$job" --json)"
date -s '25 hours' >/dev/null
echo "a day later: $(as_ann timeout 20 wpctl log -f "$job")"
