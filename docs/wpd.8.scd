wpd(8)

# NAME

wpd - job queue and worker pool daemon

# SYNOPSIS

*wpd* [*--config* _FILE_] [*--dir* _DIR_] [*--check* [*--user*]] [*--verbose*] [*--delegated* | *--cgroup* _DIR_]

# DESCRIPTION

*wpd* stores jobs on disk and runs them in pools. Each pool has one queue and some
workers. A worker is a thread named _worker-N_, which takes a job, runs it and waits for
the next. You submit jobs with *wpctl*(1), and set up the pools in *wpd.conf*(5).

*wpd* stays in the foreground. It logs to the journal under systemd, and to standard error
otherwise. It logs each worker's start and end, and up to 50 failed jobs in 30 seconds.
If nothing is reading the log, *wpd* buffers 1 MiB of lines and drops the rest. The log and
*wpctl status* say how many lines were dropped.

# OPTIONS

*--config* _FILE_
	Read the configuration from _FILE_, which must exist. The default file may be missing.

*--dir* _DIR_
	Keep the configuration, the store and the socket in _DIR_.

*--check*
	Check the configuration of the daemon that *wpctl* would use, and print the file's name.
	Exit 0 if the file is valid, and 78 if not. With *--user*, check your own daemon's file.

*--verbose*
	Log the start and end of every job.

*--delegated*
	Let the daemon manage the cgroup that it runs in, as *Delegate=yes* does in a unit.
	Without this option, the daemon uses its cgroup only if systemd has delegated it and no
	other process is in it.

*--cgroup* _DIR_
	Let the daemon manage the cgroup _DIR_, such as _/sys/fs/cgroup/jobs_, and run its jobs there.
	No other process may be directly in _DIR_. If _DIR_ is not a cgroup that the daemon can write
	to, it logs a warning and runs without one.

# THE SERVICE

*systemctl start wpd* starts the system's daemon, which members of the group _wpd_ may use.
*systemctl --user start wpd* starts your own daemon, which you reach with *wpctl --user*.
The first connection to _wpd.socket_ also starts the service.

Each job runs as the user who submitted it. Users share the machine fairly: a free worker
or resource slot goes to the user who currently holds the fewest. In a tie, it goes to the user
who was served longest ago. Priority only orders the jobs of one user.

systemd restarts the daemon one second after a crash, and also if its main loop hangs for
30 s. A slow disk is reported in *systemctl status*, and does not end any job.

Jobs run in a second unit, _wpd-jobs.service_, which starts and stops by itself. Running commands
therefore carry on through *systemctl restart wpd* and through a crash, and the next daemon adopts
them. This needs cgroup v2; without it, a restart ends the jobs as a stop does. Jobs inherit settings
such as *LimitNOFILE=* from _wpd.service_, but a limit on all jobs together belongs on the other unit:

```
sudo systemctl set-property wpd-jobs MemoryMax=48G
```

*systemctl stop wpd* and a shutdown give running jobs *stop_timeout* to finish, and then stop them.
If the daemon is down or hung, the jobs are stopped as soon as it is gone, just after *systemctl*
returns. systemd then allows them 90 s, so raise *TimeoutStopSec=* of _wpd-jobs.service_ if a
pool's *kill_timeout* is longer.

Upgrading the package, or running *make install* again, restarts the system's daemon. If that would
end its jobs, or if the new version refuses the configuration, the old daemon stays and the installer
says so. Users restart their own daemons with *wpctl daemon restart*.

If the daemon cannot start, each *wpctl* command says so. It exits 78 for a mistake in the
configuration, and 69 for any other cause. Root and the daemon's user are shown the reason. A mistake
in the configuration is also shown to anyone who can read the file. Clients that were already waiting
for the daemon keep waiting. Once you have fixed the cause, the next command starts the daemon.
While commands are still running, they are not disturbed, and systemd tries again every second.

A job does not count as a login, so logind could delete a running job's shared memory when its user
logs out. To prevent that, installing wpd sets logind's *RemoveIPC=no*. *XDG_RUNTIME_DIR* is still
removed at a user's last logout, unless lingering is enabled for that user.

Journal entries have the fields *WPD_JOB_ID*, *WPD_POOL* and *WPD_WORKER*.

# PROMISES

. Once *wpctl submit* has printed an id, the job is on disk and survives *kill -9* and a
  power cut. A refused job never runs. If *wpctl* cannot tell whether a job was accepted, it
  says so and exits 70.
. A command starts at most once per attempt. It outlives a restart and a crash of the daemon; see
  *RESTARTS*. It becomes _interrupted_ only if the daemon is told to stop, the machine goes down, or its runner
  is killed while no daemon runs. Its processes are then killed before any new job starts, and it runs again
  only if it has retries left. After a power cut, up to one job per worker may be marked interrupted although it
  never started.
. A payload is handled at least once. See *wpd-handler*(7).
. Once an outcome has been reported, it is on disk with the job's output. Only *wpctl retry*
  changes it. If the daemon crashes while deleting a job, the job is either intact or gone.
. A job is not deleted while a running *wpctl wait*, *log* or *map* needs it, even if the
  daemon restarts.
. When a command or a handler ends, every process that it started ends too. Remaining processes
  have 100 ms to finish. Then they get SIGTERM, and SIGKILL after *kill_timeout*.
. Arguments, environment and output are passed on unchanged, whatever bytes they contain. Numbers in
  payloads and results keep every digit. No shell sees any of these unless you give *--shell*.
. Every setting is enforced. If the daemon cannot enforce one, it refuses the configuration.

# RESTARTS

A running command carries on while the daemon is restarted, is upgraded or has crashed:

```
$ wpctl submit python3 train.py
1
$ sudo systemctl restart wpd
$ wpctl log -f 1
```

Each command belongs to a small process, _wpd-runner_. The runner stores the command's output, and enforces its
timeouts and limits without the daemon. If the command ends while no daemon runs, the runner saves the outcome for the
next one.

A new daemon adopts the running commands before it starts any other. Each keeps its worker's place, its resource slots
and the limits that it was started with, even if the configuration has changed. A command that was about to start is
simply queued again.

If a runner itself is killed, its job fails. In a series of tiny commands, so may the job that was to come next.

Handlers are not kept. At a restart they have *stop_timeout* to finish their jobs, and meanwhile only jobs that they wait for start.
After a crash they are killed, and their payloads are delivered again.

# DISK SPACE AND THE STORE

A job's output is kept in full, except in these cases:

- the output exceeds *log_max* or *user_storage_max*;
- the disk's free space falls to 256 MiB, or to an eighth of a small disk.

The job then keeps running, and its record says how much output was lost. *wpctl log* and
*wpctl map* report the loss and exit 74.

While the store cannot be written, the daemon refuses new jobs and starts no queued ones. It keeps
outcomes in memory, and resumes work by itself when it can write again.

The daemon does the same while the disk is full. The disk counts as full when less than 16 MiB is
free, or less than a 32nd of a small disk. The file _wpd.db-reserve_ sets the same amount of space
aside, so that outcomes can still be stored and *wpctl cancel* and *wpctl clean* still work. A result
that would take half of this reserve is lost, and the job's record says so.

*wpctl status* warns you when the store is larger than half of the disk's free space.

The database shrinks after *wpctl clean*, and when most of a large one has expired. One that was
made by an earlier version first shrinks when less than 16 MiB of it is in use. On a disk that
is quite full, the database may lack the room to shrink. It then reuses its free space.

If the store is damaged, or was written by a newer version, the daemon refuses to use it and leaves it
unchanged. A store of up to 64 MiB is checked in full at each start. In a larger store, damage is found
when the damaged part is read.

# BACKUPS

Make a backup while jobs run, and look into it later:

```
wpctl backup /mnt/safe/monday
wpd --dir /mnt/safe/monday &
wpctl --socket /mnt/safe/monday/wpd.sock list --all
```

A backup holds the jobs as they were when it began. It does not hold *--output* files. Jobs that were
running then count as _interrupted_, and have the output that they had printed. Their retries and dependents
follow from that. To restore a backup, stop the daemon and
replace its store's whole directory with the backup. Ids that were given out after the backup will be given
out again.

The original daemon may since have run the jobs that are queued in a backup. So the backup opens
with every pool paused, and the log and *wpctl status* say why. Cancel the jobs that must not run
again, and then use *wpctl resume*. Until then, no job expires.

A backup that fails is removed. If the daemon is cut off before it can do that, *wpd* refuses to open
what is left. On the store's own disk, a backup fails rather than take the last 256 MiB.

Copy the store by hand only after the daemon has stopped. Otherwise the latest changes are in
_wpd.db-wal_, and a copy of _wpd.db_ alone lacks them. Such a copy also opens with every pool paused.

# LEAKED WORKERS

A job that is stuck on a dead mount or device can survive SIGKILL, so that its worker never
returns. Such a worker has _leaked_. A worker whose thread exits unexpectedly has leaked too.

The daemon replaces a leaked worker at once, and records its job's outcome. Until the job's
processes are really gone, the leaked worker keeps their resources and counts against
*max_total_workers*. *wpctl status* and the log name it.

*wpctl status* also names any job that has shown no output or activity for two minutes, even if no
timeout is set.

# SIGNALS

*SIGHUP*
	Reload the configuration. See *wpd.conf*(5).

*SIGUSR2*
	Exit, and leave the running commands for the next daemon. See *RESTARTS*.

*SIGTERM*, *SIGINT*
	Shut down. The daemon still accepts jobs, but starts only those that a running job is
	waiting for. Running jobs have *stop_timeout* to finish, and are then stopped. A second
	signal stops them without that wait. Queued jobs are kept for the next start. A *submit*
	that is still blocked by a full queue exits 75, and so does one that arrives after the last
	running job has ended.

# FILES

When run by root
	The configuration is _/etc/wpd/wpd.conf_, the store is in _/var/lib/wpd/_, and the socket is
	_/run/wpd/wpd.sock_.

When run by another user
	The configuration is _$XDG_CONFIG_HOME/wpd/wpd.conf_. The store and _wpd.sock_ are in
	_$XDG_STATE_HOME/wpd/MACHINE-ID/_, so that cron jobs can find them and a logout does not
	remove them.

	A daemon that *wpctl* started logs to _wpd.log_ in that directory. If the log is larger than
	1 MiB when the daemon starts, it is renamed to _wpd.log.old_.

With *--dir*
	The configuration is _DIR/wpd.conf_, the store is in _DIR/_, and the socket is _DIR/wpd.sock_.

The directory _runners/_ in the store has a socket for each runner, and the outcomes that runners have saved.

The file _wpd.sock.stopped_ exists while the service is stopped or cannot start. It tells clients
that are waiting for the daemon not to start it again through _wpd.socket_.

The store consists of the SQLite database _wpd.db_ and the directory _output/_. It must be on a
local file system. Only the daemon's user can read it. To copy it, see *BACKUPS*.

# EXIT STATUS

[[ 0
:[ the daemon was stopped
|  64
:  bad usage
|  69
:  another daemon is using the directory
|  71
:  the socket unit passed the wrong kind of socket
|  73
:  the daemon could not create its files
|  74
:  the store or the socket failed
|  75
:  in place of any other failure under systemd, while commands are running
|  78
:  bad configuration

# EXAMPLES

Start the system's daemon, now and at each boot, and let the user _ann_ use it:

```
sudo systemctl enable --now wpd
sudo usermod -aG wpd ann
```

Check the configuration after an edit, and apply it if it is valid:

```
wpd --check && wpctl reload
```

Read what the service logged about job 17:

```
journalctl -u wpd WPD_JOB_ID=17
```

Run a separate daemon for an experiment, and use it from another terminal:

```
wpd --dir ~/scratch --verbose
wpctl --socket ~/scratch/wpd.sock run echo hello
```

# SEE ALSO

*wpctl*(1), *wpd.conf*(5), *wpd-handler*(7)
