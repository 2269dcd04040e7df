wpd(8)

# NAME

wpd - job queue and worker pool daemon

# SYNOPSIS

*wpd* [*--config* _FILE_] [*--dir* _DIR_] [*--check* [*--user*]] [*--verbose*] [*--delegated*]

# DESCRIPTION

*wpd* keeps pools, each with one queue and some workers. A worker is a thread
named _worker-N_, which takes a job, runs it and waits for the next. Jobs are
submitted with *wpctl*(1), and the pools are set up in *wpd.conf*(5).

It stays in the foreground. It logs to the journal under systemd, and to
standard error elsewhere: each worker's start and end, and jobs that fail, at
most 50 in 30 seconds. If the log is not being read, 1 MiB of lines wait and
later ones are dropped; the log and *wpctl status* say how many.

# OPTIONS

*--config* _FILE_
	Read this configuration, which must exist. The default one need not.

*--dir* _DIR_
	Keep the configuration, the store and the socket in _DIR_.

*--check*
	Check the configuration of the daemon that *wpctl* would use, name the file, and
	exit 0 or 78. With *--user*, check your own.

*--verbose*
	Log the start and end of every job.

*--delegated*
	Its cgroup is its own to manage, as with *Delegate=yes* in a unit. Without
	this it uses only one that systemd has marked so, and that it has to itself.

# THE SERVICE

*systemctl start wpd* starts the system's daemon, which members of the group
_wpd_ may use. Each job runs as its submitter. A free worker or slot goes to the
user who holds fewest, and among those to the one served longest ago; priority
orders only a user's own jobs. *systemctl --user start wpd* starts one's own,
for *wpctl --user*.

The first connection starts it too (_wpd.socket_). It is restarted a second after a crash,
or if its main loop hangs for 30 s. A slow disk shows in *systemctl status*, and
ends no job. *systemctl stop* waits for all of *stop_timeout*. An upgrade of the
package leaves the daemon running: restart it when that suits.

If the daemon cannot start, each command says why, and exits 78 for a mistake in the
configuration or else 69. The reason is shown to root and the daemon's user, and a mistake
also to whoever can read the file. Clients that are waiting for the daemon keep waiting.
Once the cause is mended, the next command starts it.

A job does not count as a login, so installing wpd sets logind's *RemoveIPC=no*.
*XDG_RUNTIME_DIR* still goes at a user's last logout, unless the user lingers.

Journal entries have the fields *WPD_JOB_ID*, *WPD_POOL* and *WPD_WORKER*:

```
journalctl -u wpd WPD_JOB_ID=17
```

# PROMISES

. An id that *wpctl submit* printed is on disk: the job survives *kill -9* and a
  power cut. A refused job never runs. Where *wpctl* cannot know which it was,
  it says so and exits 70.
. A command is started at most once an attempt. One that was running at a crash is
  _interrupted_, its processes are killed before anything new starts, and it runs
  again only if it has retries left. At most one job a worker can be interrupted without having begun.
. A payload is handled at least once; see *wpd-handler*(7).
. An outcome that was reported is on disk with its output, and changes only by
  *wpctl retry*. A job that was being deleted at a crash is either whole or gone.
. A job is not deleted while a *wpctl wait*, *log* or *map* that needs it is alive, even
  across a restart.
. When a command or a handler ends, so does every process that it started. Those that are
  left get 100 ms to finish, then SIGTERM, and SIGKILL after *kill_timeout*.
. Arguments, environment and output pass unaltered, whatever their bytes, and
  payloads and results with every digit. No
  shell sees them unless *--shell* was given.
. A setting is enforced, or the configuration is refused.

Output is kept whole unless it passes *log_max* or *user_storage_max*, or the disk
comes down to its last reserve (256 MiB, or an eighth of a small one). Then the job goes on, its
record says how much was lost, and *wpctl log* and *wpctl map* say so and exit
74.

While the store cannot be written, new jobs are refused and none starts.
Outcomes are kept in memory, and work resumes unaided.

The same holds while the disk is full, which means less than 16 MiB free (a 32nd of a small
one). As much again is set aside in _wpd.db-reserve_, so that outcomes, *wpctl cancel* and
*wpctl clean* can still be stored. A large result that would take half of that is lost, and its
record says so.

*wpctl status* says when the store holds more than half as much as its disk has left.

A store that is damaged, or is from a newer version, is refused and left as it is. Up to 64 MiB
it is checked whole at each start; in a larger one, damage shows when it is read.

# LEAKED WORKERS

A worker has leaked if its thread exits unexpectedly, or if it does not come
back from a job that was killed, as happens on a dead mount or device. It is
replaced at once and its job gets its outcome. Until the job's processes have
really gone, it keeps their resources and counts against *max_total_workers*.
*wpctl status* and the log name it.

Even with no timeout set, *wpctl status* names a job that has been silent and
still for two minutes.

# SIGNALS

*SIGHUP*
	Reload the configuration; see *wpd.conf*(5).

*SIGTERM*, *SIGINT*
	Start no more jobs, except those that running jobs wait for, but still
	accept them. Give the running ones
	*stop_timeout* to finish, stop the rest, and exit with the queue kept. A
	second signal skips the wait. A *submit* that is still blocked by a full queue then exits 75.

# FILES

As root
	_/etc/wpd/wpd.conf_, the store in _/var/lib/wpd/_, and _/run/wpd/wpd.sock_.

As another user
	_$XDG_CONFIG_HOME/wpd/wpd.conf_, and the store and _wpd.sock_ in
	_$XDG_STATE_HOME/wpd/MACHINE-ID/_, where cron finds them and logging out
	leaves them. A daemon that *wpctl* started logs to _wpd.log_ there, which
	becomes _wpd.log.old_ at a start if it has passed 1 MiB.

With *--dir*
	_DIR/wpd.conf_, the store in _DIR/_, and _DIR/wpd.sock_.

While the service is stopped or cannot start, _wpd.sock.stopped_ keeps clients that are waiting for it
from starting it again through _wpd.socket_.

The store is the SQLite database _wpd.db_ and the directory _output/_. It must
be on a local file system, and only the daemon's user can read it. To copy it,
stop the daemon.

# EXIT STATUS

0 after a stop, 64 for bad usage, 69 if another daemon has the directory, 71 if
its socket unit passes the wrong kind of socket, 73 if
its files cannot be made, 74 if the store or the socket fails, and 78 for a bad
configuration.

# SEE ALSO

*wpctl*(1), *wpd.conf*(5), *wpd-handler*(7)
