wpd.conf(5)

# NAME

wpd.conf - configuration of the wpd job queue

# DESCRIPTION

The file has libconfig's syntax, without *@include*, and at most 1 MiB. Every
setting is optional. An unknown name, a wrong type or a contradiction is an
error that gives the line and the likely fix; *wpd --check* shows it. Root's
daemon refuses a file that anyone else can write.

```
resources = {
  gpu = { slots = ["0", "1"]; env = "CUDA_VISIBLE_DEVICES"; };
};

pools = {
  default = { max_workers = 8; stall_timeout = "15m"; };
  train = { max_workers = 2; need = ["gpu"]; };
};
```

A duration is *"250ms"*, *"30s"*, *"1h 30m"*, *"7d"*, *"never"* or a number of
seconds. A size is *"512M"*, *"2GiB"*, *"unlimited"* or a number of bytes; every
unit, *GB* too, is a power of 1024. Units may be written out, as in *"30 sec"*.
A name begins with a letter, and has at most 64 letters, digits, dashes and
underscores.

# RELOADING

*wpctl reload*, *systemctl reload wpd* and SIGHUP apply the file whole or not at
all. A running job keeps the timeouts, the limits and the slots that it
started with. *wpctl status* says when the file differs from the one in force.

A reload is refused if the file has gone missing or is empty, or if unfinished
jobs need more of a resource than would be left, or hold one that would be gone, or
if their pool would gain or lose its handler.

# SETTINGS

*max_total_workers* = 1024
	The most workers in all pools together, lent and leaked ones included. At
	this cap an idle worker gives way to a pool that has older work.

*stop_timeout* = "60s"
	How long running jobs may go on when the daemon is stopped.

*admin_group* = unset
	Its members may change pools, reload, and cancel anyone's jobs.

*user_storage_max* = a quarter of the file system
	How much output of one user's jobs is kept; past it, jobs go on and their
	output is cut. Commands and environments have a budget of the same size, but
	at least 64 MiB, past which new jobs are refused with 75. The default does
	not apply to the daemon's own user; a value that you set does.

*pools*
	A group for each pool, up to 1,000. The pool _default_ always exists. One
	that leaves the file takes no more jobs, finishes those that run, and keeps
	its queue until it returns or the jobs are cancelled. Its ended jobs stay too, until it
	returns or *wpctl clean -p* deletes them.

*resources*
	A group for each resource, up to 100.

# SETTINGS OF A POOL

*min_workers* = 0
	Workers that are started before any job comes, and are never reaped.

*max_workers* = the CPUs available, or *min_workers* if that is more
	How many jobs run at once. A job that finds no idle worker starts one. With
	0 the pool only queues. *wpctl add* and *remove* shift both bounds.

*idle_timeout* = "60s"
	A worker that has been idle for this long ends. The one that became idle
	last is reused first.

*queue* = "bounded"
	Or *"unbounded"*; or *"handoff"*, which is full unless the job can start now.

*queue_size* = 1000000
	How many unstarted jobs, waiting ones too, each user may have in a bounded
	queue. A job that is tried again by itself is never refused.

*on_full* = "reject"
	What *wpctl submit* and *run* do when the queue is full. *wpctl map* always
	waits for room.

	*"reject"* exits 75. *"block"* waits, first come first served.
	*"drop_oldest"* ends as _dropped_ the oldest of the submitter's own
	lowest-priority queued jobs, in the commit that stores the new one.

	With *"caller_runs"*, *wpctl* runs the command itself and exits as it did;
	*submit* prints no id and sends the output to stderr. That escapes the
	daemon, so the pool can have no handler, timeout, retries, limit or need, and a job that has
	one of its own, or meets a paused pool, is rejected.

*kill_timeout* = "10s"
	The time between SIGTERM and SIGKILL for a job that has to stop. A worker
	that has not come back as long after SIGKILL (1 s at least) has leaked; see
	*wpd*(8).

*job_timeout* = "never", or "10m" with a handler
	A job that runs for longer is stopped, and is _timed_out_.

*stall_timeout* = "never"
	So is one that uses no CPU time, does no I/O and prints nothing for this
	long. That is noticed up to three eighths later. Waiting for other jobs
	through *wpctl* is no stall.

*retries* = 0, *retry_delay* = "1s"
	How often a job that fails, times out or is interrupted is tried again, up to
	10,000, and the first wait before that; see *--retries* in *wpctl*(1).

*keep* = unset
	How long an ended job and its output are kept, or *"never"*. Unless this is set, payloads
	that succeeded are kept for 30 days, and all other jobs until *wpctl clean* deletes them.
	A job that a client or another job of its owner waits for stays longer. After a restart
	nothing expires for a minute.

*keep_max* = unset
	The most succeeded jobs that are kept. The oldest go first.

*log_max* = "unlimited"
	How much of a job's output is kept, both streams together. The job goes on.
	A result that does not fit is lost whole.

*need* = []
	Resources that every job takes, each *"NAME"* or *"NAME=N"*. A job's own
	*--need* can ask for more.

*allow* = everyone, or with a handler only its *user*
	Who may submit: users, and groups as *"@name"*. Root and a handler's user always may. A name
	that does not exist is an error, so take it out when its account goes.

# SETTINGS OF A HANDLER

These are settings of a pool too; see *wpd-handler*(7).

*handler*
	The program and its arguments, as in *["python3", "/srv/app/work.py"]*. With
	this, the pool's jobs are payloads.

*user*
	Whom it runs as. Root's daemon has to be told, and any other can only use its
	own user.

*directory* = "/"
	Where it runs.

*environment* = []
	More variables, each *"NAME=VALUE"*.

*max_jobs* = unset
	After this many jobs it is replaced.

*prefetch* = "auto"
	Or how many jobs it may have at once, from 1 to 10,000. It gets no more than its
	share of a short queue.

*start_timeout* = "10m"
	How long it may take to write its first line.

# LIMITS OF EACH JOB OR HANDLER

These are settings of a pool too, and are unset by default. The first three need
cgroup v2 with its controller delegated to the daemon, as the units arrange;
elsewhere they are an error. *wpd --check* tests only that the machine has the
controller.

*memory_max*
	A size. A job that needs more is killed whole, and fails. It gets no swap.

*cpu_max*
	A percentage of one CPU, such as *"150%"*. The job is slowed to it.

*tasks_max*
	Processes and threads. A job that asks for one more is killed, and fails.

*nice*
	From -20 to 19. Only root's daemon can go below its own.

# SETTINGS OF A RESOURCE

A job gets all the slots that it needs at once, or waits without holding a
worker. Pools share the slots. Later jobs may pass a waiting one only with slots
that it does not need, so a large request is not starved. Of one user's jobs
that wait in one pool for one resource, the first eight sets of needs reserve slots in this way.

*slots*
	A number, or a list of names.

*env*
	A variable in which each job is told its slots, joined by commas; counted
	slots are named from 0. It replaces the submitter's, and is empty for a job
	that holds none. With this, or with names, there can be 1,024 slots.

# SEE ALSO

*wpd*(8), *wpctl*(1), *wpd-handler*(7)
