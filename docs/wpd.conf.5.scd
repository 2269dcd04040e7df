wpd.conf(5)

# NAME

wpd.conf - configuration of the wpd job queue

# DESCRIPTION

This file sets up the pools and resources of *wpd*(8). Every setting is optional. Here, up to
eight ordinary jobs run at once, and each job of the pool _train_ gets one of two GPUs:

```
resources = {
  gpu = { slots = ["0", "1"]; env = "CUDA_VISIBLE_DEVICES"; };
};

pools = {
  default = { max_workers = 8; stall_timeout = "15m"; };
  train = { max_workers = 2; need = ["gpu"]; };
};
```

The syntax is that of libconfig, without *@include*. The file can be up to 1 MiB. An unknown
name, a value of the wrong type, or settings that contradict each other are errors. The message gives
the line and the likely fix. Run *wpd --check* to see it. A daemon that runs as root refuses a
file that any other user can write.

Durations
	Write *"250ms"*, *"30s"*, *"1h 30m"*, *"7d"*, *"never"* or a number of seconds. You can
	spell units out, as in *"30 sec"*.

Sizes
	Write *"512M"*, *"2GiB"*, *"unlimited"* or a number of bytes. Every unit is a power of
	1024, including *GB*.

Names
	A name begins with a letter, and has up to 64 letters, digits, dashes and underscores.

# RELOADING

To apply your edits, run *wpctl reload* or *systemctl reload wpd*, or send SIGHUP. The daemon
applies either the whole file or none of it. A running job keeps the timeouts, limits and slots
that it started with, and a submitter that is already waiting for room goes on waiting.
*wpctl status* tells you when the file has edits that are not applied.

The daemon refuses a reload if:

- the file has gone missing or is empty;
- an unfinished job needs more slots of a resource than would be left;
- an unfinished job holds a resource that would be removed;
- a pool with unfinished jobs would gain or lose its handler.

# GENERAL SETTINGS

Each setting is shown with its default.

*max_total_workers* = 1024
	The maximum number of workers in all pools together. This includes leaked workers and those
	that run the children of nested jobs. At this limit, an idle worker is stopped to make room
	for a pool that has older work.

*stop_timeout* = "60s"
	How long running jobs have to finish when the daemon is stopped.

*admin_group* = unset
	Members of this group may change pools, reload the configuration, and cancel anyone's jobs.

*user_storage_max* = a quarter of the file system
	How much output is kept for each user. Beyond this limit, the user's jobs keep running but
	their output is truncated.

	A user's commands and environments have a separate limit of the same size, but at least
	64 MiB. Beyond that limit, new jobs are refused with exit status 75.

	The default does not apply to the user who runs the daemon. A value that you set does.

*pools*
	One group of settings for each pool, for up to 1,000 pools. The pools _default_ and _on-end_ always exist.

	If you remove a pool from the file, it accepts no more jobs, and its running jobs finish. Its
	queued jobs are kept until you put the pool back or cancel them. Its ended jobs do not expire
	until you put the pool back, but *wpctl clean -p* can delete them.

*resources*
	One group of settings for each resource, for up to 100 resources.

# POOL SETTINGS

*min_workers* = 0
	This many workers start before any job arrives, and stay even when they are idle.

*max_workers* = the number of available CPUs, or *min_workers* if that is greater
	How many workers the pool can have. Each runs one job at a time, unless the pool has *concurrency*. If no worker is idle when a job arrives, a new one is started, up
	to this limit. With 0, the pool queues jobs but runs none. *wpctl add* and *wpctl remove* change
	both this and *min_workers*.

	With *"auto"*, the pool finds its own size. See *AUTOMATIC SIZE*.

*auto_max_workers* = 256, or *min_workers* if that is greater
	The most workers that a pool with *max_workers = "auto"* can have. A value above
	*max_total_workers* counts as that.

*idle_timeout* = "60s"
	A worker stops when it has been idle for this long. A new job goes to the worker that
	became idle most recently.

*queue* = "bounded"
	A *"bounded"* queue is limited by *queue_size*, and an *"unbounded"* one has no limit. A
	*"handoff"* queue counts as full unless the job can start immediately.

*queue_size* = 1000000
	How many unstarted jobs each user may have in a bounded queue. Jobs that wait for a delay or a
	dependency count too. An automatic retry is never refused.

*on_full* = "reject"
	What *wpctl submit* and *wpctl run* do when the queue is full. *wpctl map* always waits for room.

	*"reject"* refuses the job, and *wpctl* exits 75.

	*"block"* waits for room. Blocked clients are served in the order they arrived.

	*"drop_oldest"* makes room by ending one of the submitter's own queued jobs as _dropped_. It
	picks the oldest of those with the lowest priority. Dropping that job and storing the new one are
	a single transaction. If the new job depends on that job by *--after*, directly or through
	others, nothing is dropped and the new job is rejected.

	*"caller_runs"* makes *wpctl* run the command itself and exit with its status. *submit* then prints
	no id, and sends the command's output to stderr. The daemon has no control over such a command, so
	the pool cannot have a handler, timeouts, retries, a rate, limits or needs. The job is rejected instead of
	run if it asks for any of these itself, or if the pool is paused.

*kill_timeout* = "10s"
	The time between SIGTERM and SIGKILL when a job is stopped. After SIGKILL, the daemon waits the
	same time again, but at least 1 s. If the worker has still not returned, it has leaked. See *wpd*(8).

*job_timeout* = "never", or "10m" in a pool with a handler
	A job that runs longer than this is stopped, and ends as _timed_out_.

*stall_timeout* = "never"
	A job that uses no CPU time, does no I/O and prints nothing for this long is stopped, and ends as
	_timed_out_. The daemon may take up to three eighths longer than this to notice. A job that is
	waiting for other jobs through *wpctl* does not count as stalled.

*retries* = 0
	How many times to retry a job that fails, times out or is interrupted. The maximum is 10,000.

*retry_delay* = "1s"
	The delay before the first retry. Later delays are longer. See *--retries* in *wpctl*(1).

*rate* = unset
	The most starts in any period of this length, as in *"25/5s"* or *"1000/h"*. Retries and nested jobs
	count too, and the count is kept across restarts. The daemon adds 2% to the period, up to 1 s, because
	jobs take different times to reach whoever enforces the limit. A rate can have up to a million starts
	and a period of up to 31 days.

*group_limit* = unset
	How many jobs of one *--group* run at once. With 1, a group's jobs run in the order of their ids,
	whatever their priorities. A job that waits for a retry, a delay or a dependency then holds up those
	behind it. After a crash, the last few payloads of a group may be delivered again, in the same order.
	Jobs without a group are not limited.

	So that nested jobs finish, a job that another one is waiting for may pass the limit and the order.
	That happens only while all of its group's running jobs are themselves waiting, or while an earlier
	job of its group needs a dependency, or a resource that a waiting job holds. In a handler with
	*concurrency*, all jobs count as waiting if one is. A job that submits to a group that is held up
	may also pass *queue_size*.

*keep* = unset
	How long an ended job and its output are kept. With *"never"*, jobs never expire. If this is unset,
	payloads that succeeded are kept for 30 days, and all other jobs until *wpctl clean* deletes them.

	A job is kept longer while a client, or another job of the same user, is waiting for it. No job
	expires in the first minute after a restart.

*keep_max* = unset
	The maximum number of succeeded jobs to keep. The oldest are deleted first.

*log_max* = "unlimited"
	How much of each job's output is kept, counting stdout and stderr together. A job that prints more
	keeps running. A payload's log and its result may each be this large. If the result does not fit, none of it
	is kept.

*need* = []
	The resources that every job in the pool takes, each written *"NAME"* or *"NAME=N"*. A job can ask
	for more with *--need*.

*allow* = everyone, or only the handler's *user* in a pool with a handler
	The users and groups who may submit jobs. Write a group as *"@name"*. Root and the handler's user
	may always submit. A name that does not exist is an error, so remove it here when you delete the account.

# AUTOMATIC SIZE

```
pools = { fetch = { max_workers = "auto"; auto_max_workers = 64; }; };
```

This pool starts with two workers. While jobs are queued, it measures how many succeed in a second, tries
a larger size, and keeps that if it does clearly more. With jobs of a second or less, it finds its size in
about ten seconds. From then on it tries a step each way from time to time, so it follows a change of load and
gives back workers that add nothing. Since it goes by results, it also finds a limit outside the machine,
such as a database. It may try about three times as many workers as such a service has places, so set
*auto_max_workers* if that would do harm.

*wpctl status* shows the size in force as *max_workers*, and says why the pool has it. *wpctl events* reports
each move. A running job is never stopped; a pool shrinks by not replacing the jobs that end.

CPUs
	The pool does not grow while its jobs keep the CPUs busy. A quota on the jobs' cgroup or one above it counts,
	such as *CPUQuota=* on _wpd-jobs.service_.

Memory
	Every job is expected to reach the largest peak that was seen lately. The pool grows only while its jobs would
	then fit in three quarters of the memory that they can have, on the machine and under the limits of
	their cgroup. It cannot foresee jobs that take far more than those before them, so give
	such jobs a pool of their own.

Failures
	If the share of attempts that fail rises, the pool undoes its last step or halves its size, and is slow to
	try that size again. Timeouts and a handler's *retry_after* count as failures. If a smaller size does not
	help, it climbs again.

Long jobs
	Jobs of more than 30 s are too long to measure. While CPUs are idle and there is memory, the pool then grows by a
	quarter every 5 s. It stays at six workers or fewer for the first minute, unless a job ends.

Idle pools
	After 5 s without jobs, a pool of commands starts afresh. A pool with a handler keeps its size until
	*idle_timeout* stops its workers.

The size is never below *min_workers*, or below 1. With *concurrency*, it is the number of handlers. After a reload or a
restart, the pool goes on from the workers that it has. *wpctl add* and *wpctl remove* do not apply to it.

# THE POOL ON-END

The pool _on-end_ runs the scripts of *--on-end*, and takes no other jobs. By default it has up to 16 workers and
a *job_timeout* of *"10m"*. To change that, give it a group like any other pool, but no handler:

```
pools = { on-end = { max_workers = 4; job_timeout = "1m"; }; };
```

A script also gets the *memory_max*, *cpu_max*, *tasks_max* and *nice* of its job's pool. If both pools set a limit, the lower
applies, and if both set *nice*, that of _on-end_ does. The script of a payload gets those of _default_, so its submitter must be allowed in
that pool.

# HANDLER SETTINGS

These go in a pool's group. See *wpd-handler*(7).

*handler*
	The handler's program and arguments, as in *["python3", "/srv/app/work.py"]*. A pool with a handler
	takes payloads instead of commands.

*user*
	The user that the handler runs as. This is required if the daemon runs as root. Any other daemon
	can run handlers only as its own user.

*directory* = "/"
	The handler's working directory.

*environment* = []
	Extra environment variables, each written *"NAME=VALUE"*.

*max_jobs* = unset
	Replace the handler after this many jobs.

*concurrency* = 1
	How many jobs each handler works on at once, up to 10,000. Above 1, it may answer in any order.

*prefetch* = "auto"
	How many jobs a handler may hold at once, from 1 to 10,000. With *"auto"*, the daemon prefetches
	only while jobs are tiny. When the queue is short, a handler gets no more than its share of it.
	A pool with *concurrency* or a *rate* prefetches nothing.

*start_timeout* = "10m"
	How long the handler may take to write its first line, which says that it is ready.

# LIMITS

These go in a pool's group, and apply to each job or handler separately. They are unset by default.

*memory_max*, *cpu_max* and *tasks_max* need cgroup v2, with the matching controller delegated to the
daemon. The systemd units arrange that. Without it, these settings are an error. *wpd --check* tests only
that the machine has the controller, not that it is delegated.

*memory_max*
	A size. If a job needs more memory, all its processes are killed and the job fails. The job
	cannot use swap.

*cpu_max*
	A percentage of one CPU, such as *"150%"*. The job is throttled to it.

*tasks_max*
	The maximum number of processes and threads. A job that tries to start more is killed, and fails.

*nice*
	The nice value, from -20 to 19. Only a daemon that runs as root can set a value below its own.

# RESOURCE SETTINGS

A resource has a fixed number of slots, which all pools share. A job gets all the slots that it
needs at once. Until it can have them, it waits without occupying a worker.

A waiting job reserves slots: later jobs can overtake it only with slots that it does not need. So a job
that needs many slots is not starved. For each user, pool and resource, only the first eight different
combinations of needs reserve slots in this way.

*slots*
	The number of slots, or a list of their names. If you give a number, the slots are named 0, 1 and so on.

*env*
	The environment variable that tells each job the names of its slots, separated by commas. It
	overrides the submitter's variable, and is empty for a job that holds no slot.

A resource that has *env* or a list of names can have up to 1,024 slots.

# EXAMPLES

Run up to 32 downloads at once. Stop any that hangs for a minute, retry failures, and delete ended
jobs after a week:

```
pools = {
  fetch = {
    max_workers = 32;
    stall_timeout = "1m";
    retries = 3;
    keep = "7d";
  };
};
```

Let only four jobs use a database at once, whichever pool they are in. Every job of _reports_ takes a
slot, and other jobs ask for one with *--need db*:

```
resources = { db = { slots = 4; }; };
pools = { reports = { need = ["db"]; nice = 10; }; };
```

Keep one handler loaded at all times, and start up to three more when jobs queue:

```
pools = {
  thumbnails = {
    handler = ["python3", "/srv/app/thumbnails.py"];
    user = "www-data";
    min_workers = 1;
    max_workers = 4;
  };
};
```

# SEE ALSO

*wpd*(8), *wpctl*(1), *wpd-handler*(7)
