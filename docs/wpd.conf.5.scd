wpd.conf(5)

# NAME

wpd.conf - configuration of the wpd job queue

# DESCRIPTION

The file has libconfig's syntax, without *@include*, and at most 1 MiB. Every
setting is optional. An unknown name, a wrong type or a contradiction is an
error that gives the line and the likely fix; *wpd --check* shows it.

```
stop_timeout = "5m";

pools = {
  default = { max_workers = 8; };
  gpu = { max_workers = 1; kill_timeout = "1m"; };
};
```

A duration is *"250ms"*, *"30s"*, *"1h 30m"*, *"7d"*, *"never"* or a number of
seconds. Units may be written out, as in *"30 sec"*.

# SETTINGS

*max_total_workers* = 1024
	The most workers in all pools together. At this cap an idle worker gives
	way to a pool that has work.

*stop_timeout* = "60s"
	How long running jobs may go on when the daemon is stopped.

*pools*
	A group for each pool, up to 1,000, named with at most 64 letters, digits,
	dashes and underscores. The pool _default_ always exists. One that leaves
	the file takes no more jobs, and keeps its queue until it returns or the
	jobs are cancelled.

# SETTINGS OF A POOL

*min_workers* = 0
	Workers that are started before any job comes.

*max_workers* = the CPUs available, or *min_workers* if that is more
	How many jobs run at once. A job that finds no idle worker starts one. With
	0 the pool only queues. *wpctl add* and *remove* shift both bounds.

*queue_size* = 1000000
	How many unstarted jobs a user may have. One more is refused with 75, but
	*wpctl map* waits for room.

*kill_timeout* = "10s"
	The time between SIGTERM and SIGKILL for a job that has to stop.

# SEE ALSO

*wpd*(8), *wpctl*(1)
