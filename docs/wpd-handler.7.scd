wpd-handler(7)

# NAME

wpd-handler - a long-lived process that takes wpd's jobs as JSON

# DESCRIPTION

In a pool with a *handler* (*wpd.conf*(5)), each worker starts that program once
and passes it job after job. A job is a _payload_, which is any JSON value, and
its answer is a _result_. There are examples in Python, Node, shell and C in
_etc/examples/_, in the source and under _share/doc/wpd/_.

# PROTOCOL

The handler writes one line to descriptor 4 when it has loaded. Then it reads a
JSON object a line from descriptor 3, and answers each on descriptor 4, in order.
It has to flush each answer. At the end of its input it exits.

```
<- {"ready": true}
-> {"id":17,"attempt":1,"payload":{"path": "a.png"}}
<- {"id": 17, "result": {"width": 640}}
-> {"id":18,"attempt":1,"payload":{"path": "b.txt"}}
<- {"id": 18, "error": "not an image"}
```

A job's members come in that order. An answer with an _error_ that is not null
fails the attempt, and is the reason. Of more than 4 KiB, the first and the last 2 KiB are kept. The job is tried again while it has
retries, unless the answer has *"retry": false*. One without a _result_ has the
result null. But one with neither _result_ nor _error_ fails if it has an unknown member,
such as _eror_. A first line with *"ready": false* counts as a failure to start.

Payloads and results pass with every digit; only line breaks are taken out. Each
can have 16 MiB, and be nested 512 deep.

Its stdout and stderr go to the daemon's log, 50 lines in 30 seconds for each
pool. Its environment has *PATH* and *LANG* from the daemon, *HOME*, *USER* and
*LOGNAME* of its user, the pool's *environment*, the variables of its resources,
and *WPD_POOL*, *WPD_WORKER* and *WPD_SOCKET*.

# A JOB CAN COME TWICE

A payload is handled at least once. A stop or a crash of the daemon queues it
again, and that is not counted as an attempt. A handler sees an id a second time
only if a handler or the daemon ended before the answer was stored.

A payload that takes the daemon or the machine down does not come back for ever. After two
crashes with no clean stop between them, the next 4,096 queued payloads of each pool go to
their handlers singly, and each one's start is stored first. From then on, a payload that is
with a handler at two crashes runs only while no other such payload does. At its third crash
it is _interrupted_, and is tried again only if it has retries. *wpctl show* counts these
deliveries.

# WRITING AHEAD

With *prefetch = "auto"*, jobs are written to a busy handler only after a run of
tiny jobs: at most an eighth as many as that run, two milliseconds' worth, and a
small part of the queue. A job that takes 20 ms ends the run.

A job that is written ahead counts as running, and cannot be taken back. Its
timeout starts when the job before it is answered. Handlers get such jobs in turns,
100 µs' worth at a time, so a burst of slow ones is shared unless it is shorter
than a turn. But when quick jobs turn slow, each handler may hold a hundred or more, and
*pause*, priorities and new workers do not touch those. *prefetch = 1* never lets one job wait
behind another, and nor does *map --halt*.

The quick jobs of a map whose results are stored together share their recorded times.

# WHEN IT FAILS

```
<- {"id": 19, "result": NaN}
```

An answer that is not JSON, or is too large or too deep, fails only its job, if the line is one
whole object with the expected id. Anything else breaks the protocol, such as an answer over
several lines, two on one line, or a line of 1 GiB.

A handler that ends, breaks the protocol or outlasts a timeout is replaced, and all
that it started is ended. If it had one job, that attempt fails, and *wpctl show* has
the handler's last lines for admins and the pool's user. If it had several, they
are tried again one by one, so that only the guilty one fails.

A handler that ends before it has taken a job costs no job anything. It is started
again after 250 ms, and then twice as long each time up to 30 s. The log and
*wpctl status* give its last words.

Cancelling the job that a handler is working on ends the handler, unless it
answers within the job's first 100 ms. The answer to any cancelled job is
discarded.

# WHEN IT IS REPLACED

A change of its program, user, directory, environment, needs or limits replaces
the handlers one at a time, and so does *wpctl reload --restart*. A new one starts
beside the old ones, and when it is ready one of them finishes its jobs and gets
the end of its input. Where there is no slot for one more, an old one goes first.
A handler that has not exited *kill_timeout* later gets SIGTERM.

The successor of one that nears *max_jobs* is started ahead, at three quarters.

If a new one does not start, the old ones that are left stay. After a change of settings the
daemon keeps trying, and after *--restart* it gives up. Until a new one is ready, the last old
one stays even past *idle_timeout*.

# RESOURCES

A handler holds the pool's *need* for its whole life, so a payload takes no
*--need*. One above *min_workers* retires between jobs when another pool waits for
its slot. If it has work, it first gets as long for that as it took to load.

# SEE ALSO

*wpctl*(1), *wpd.conf*(5), *wpd*(8)
