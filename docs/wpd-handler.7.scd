wpd-handler(7)

# NAME

wpd-handler - a long-lived process that takes wpd's jobs as JSON

# DESCRIPTION

A handler is a program that starts once and then takes job after job. Use one when jobs are
tiny, or when the program is slow to load. In a pool with the *handler* setting (*wpd.conf*(5)),
each worker runs one copy of the program.

Each job is a _payload_, which can be any JSON value. The handler answers with a _result_.
*EXAMPLES* has a complete handler.

# PROTOCOL

In this exchange, *<-* marks what the handler writes, and *->* what it reads:

```
<- {"ready": true}
-> {"id":17,"attempt":1,"payload":{"path": "a.png"}}
<- {"id": 17, "result": {"width": 640}}
-> {"id":18,"attempt":1,"payload":{"path": "b.txt"}}
<- {"id": 18, "error": "not an image"}
```

. When the handler has loaded, it writes one line to file descriptor 4. If that line has
  *"ready": false*, the handler has failed to start.
. It reads jobs from file descriptor 3, one JSON object per line. The members are always in the
  order _id_, _attempt_, _payload_.
. It writes one line to descriptor 4 for each job, and flushes each line. It answers in the order of the
  jobs, unless its pool has *concurrency*.
. It exits when its input ends.

If an answer has an _error_ that is not null, the attempt fails with that error as its reason. If
the error is longer than 4 KiB, only its first and last 2 KiB are kept. The job is retried if it has
retries left, unless the answer has *"retry": false*.

If an answer has no _result_, the result is null. To catch typing mistakes such as _eror_, the attempt fails
if the answer has an unknown member and has neither _result_ nor _error_.

A payload or a result can be up to 16 MiB, and nested up to 512 levels deep. wpd removes line breaks
from it and changes nothing else, so numbers keep every digit.

# ENVIRONMENT

The handler's stdout and stderr go to the daemon's log. While the handler has only one job, each line names that
job, so flush what you print before you answer. If a pool's handlers keep failing to start, the log has their last
lines only once.

The handler's environment contains:

- *PATH* and *LANG* from the daemon;
- *HOME*, *USER* and *LOGNAME* of the pool's user;
- the pool's *environment*, and the variables of its resources;
- *WPD_POOL*, *WPD_WORKER* and *WPD_SOCKET*.

# LOGS AND PROGRESS

Until it has answered a job, a handler can write any number of _notes_ about it:

```
-> {"id":17,"attempt":1,"payload":"https://example.org/"}
<- {"id": 17, "log": "fetching page 2"}
<- {"id": 17, "progress": 0.4, "message": "page 2 of 5"}
<- {"id": 17, "result": 5}
```

_log_
	Adds a line to the log of this attempt, which the job's owner can read. *wpctl log*, *run* and *map* print it as they
	print a command's stderr. The log is stored within a moment, so it is there after a timeout or the handler's death.
	If the job is delivered again, the log goes on.

	A log is cut at the pool's *log_max* and at *user_storage_max*, and then ends with a line that says so. The job
	carries on.

_progress_, _message_
	A number from 0 to 1, and a text of which 200 bytes are kept. A note may have either or both. *wpctl show*, *list*
	and *top* show the latest of each while the job runs. They are not stored.

A line with _result_, _error_ or _retry_after_ is an answer, and these members are ignored in it. A note may name any job
that the handler has read and not yet answered, and a note with any other id is ignored. A note that is not valid JSON
counts as a bad answer. Each note counts as activity for *stall_timeout*.

# MANY JOBS AT ONCE

A handler whose jobs mostly wait, such as one that sends mail or calls an API, can work on many of them in one process:

```
webhooks = {
  handler = ["python3", "/srv/app/hooks.py"]; user = "app";
  concurrency = 500; max_workers = 2;
};
```

Each handler then gets up to 500 jobs, and answers them in any order. It finds the number in *WPD_CONCURRENCY*. Each job has
its own run time and timeout. A job goes to the handler that has the fewest, and another handler is started when those
that run are full, or when more jobs are queued than those that are loading will take. A handler gets no further job while the payloads that it has exceed 256 MiB. One that is being
replaced finishes its jobs beside its successor, so for a while the pool may have twice *max_workers*.

Its jobs can run other jobs and wait for them. But the daemon cannot tell which of a handler's jobs is waiting, so it does
not refuse a wait that leads back to such a job. Give them a timeout if that could happen.

Such a handler should ask for features in its first line:

```
<- {"ready": true, "features": ["cancel", "context"]}
-> {"id":17,"attempt":1,"payload":"hi","context":{"label":null,"group":"acme",
    "key":null,"uid":"5f2c09d1a7b3e644-17","deliveries":1}}
-> {"cancel":17}
<- {"id": 17, "error": "stopped"}
```

_cancel_
	When a job is cancelled or times out, the handler gets a _cancel_ line. It should stop that job and answer it. The
	answer is discarded. If the job is still unanswered after half of *kill_timeout*, the handler gets no more jobs. After
	all of it, the handler is killed and replaced.

	Without this feature, a handler with concurrency gets no more jobs at once. It is ended as soon as it has answered
	its other jobs, or after *kill_timeout*. Either way, other jobs that are cut short are delivered again.

_context_
	Each job has a member _context_. Its _uid_ is the same at every delivery and attempt, and unique across machines, so it
	can serve as an idempotency key. _deliveries_ may be too low after a restart of the daemon.

*stall_timeout* looks at the handler as a whole, so there it ends a job only if no job is doing anything.

# PUTTING A JOB OFF

When an API says that it is busy, the handler can ask for the job again later:

```
<- {"id": 17, "retry_after": 30}
<- {"id": 18, "retry_after": "2m", "throttle": true, "error": "429"}
```

_retry_after_ is a number of seconds or a duration, of up to 7 days. The job gets another attempt after that time, and uses up
none of its retries. An _error_ is shown in the job's history. With _throttle_, the pool starts no job at all until then, even if
the daemon restarts. *wpctl resume* lifts that. If you know the API's limit, set the pool's *rate* as well.

# A JOB CAN BE DELIVERED TWICE

A payload is handled at least once. If the daemon stops or crashes while a handler has the payload, it
is queued again, and that does not count as an attempt. Apart from retries, a job is delivered a second time
only if a handler or the daemon ended before the answer was stored.

In a pool of quick jobs, a payload of *wpctl run* may reach its handler a moment before it is on disk. Its caller
hears nothing until it is. If the daemon crashes in between, that job is not known afterwards, and its id is not used again.

A payload that crashes the daemon or the machine is not delivered for ever. The daemon finds it in steps:

. After two crashes with no clean stop between them, the next 4,096 queued payloads of each pool are given to
  handlers one at a time. The start of each is stored first, so the daemon knows which were running at the
  next crash.
. From then on, a payload that was running at two crashes is isolated. Only one isolated payload runs at a time.
. At its third crash, the payload ends as _interrupted_. It runs again only if it has retries left.

*wpctl show* counts how often a payload was delivered.

# PREFETCH

To run tiny jobs faster, the daemon sends a handler its next jobs while it is still working on one. This is
called prefetch. To make sure that no job ever waits behind another in a handler, set *prefetch = 1* or use
*wpctl map --halt*.

With *prefetch = "auto"*, the daemon prefetches only after a series of tiny jobs. A job that takes 20 ms ends the
series. A handler gets about 2 ms of work, and up to twice that if it falls behind the others. It gets less early in a
series, and when the queue is short.

Tiny jobs may suddenly be followed by slow ones. So all handlers get the same number of jobs, in short turns, and a burst
of slow jobs is spread evenly over them. A turn has at most 32 jobs with two handlers, and 8 with eight or more. While
one handler is busy with a slow job, the others hold at most 8 jobs each, once they have answered what they had.

A prefetched job counts as running, and cannot be taken back. Pausing the pool, changing priorities and adding workers
do not affect it. Its timeout starts when the job before it is answered.

When the results of several quick jobs of a *map* are stored together, those jobs all show the same times.

# WHEN A HANDLER FAILS

A bad answer fails only its own job, provided that the line is one whole object with the expected id. This
covers an answer that is too large, is nested too deeply, or is invalid JSON such as this:

```
<- {"id": 19, "result": NaN}
```

Any other bad output is a protocol error. Examples are an answer that spans several lines, two answers on one
line, and a line of 1 GiB.

If a handler exits, makes a protocol error or does not stop a job that has timed out, the daemon ends all its processes and starts a new
handler. What happens to its jobs depends on how many it held:

One job
	That attempt fails. *wpctl show* prints the handler's last lines of output, but only to admins and the pool's user.

Several jobs
	They are run again one at a time, so that only the job that caused the failure fails. With concurrency,
	they are first run again in companies an eighth as large, and so on, until that job is alone.

No job yet
	No job loses an attempt. The handler is started again after 250 ms, and this delay doubles each time up to 30 s.
	The log and *wpctl status* show its last output.

If you cancel the job that a handler is working on, the daemon ends the handler, unless the handler takes _cancel_
lines or answers within the job's first 100 ms. The answer to a cancelled job is always discarded.

# REPLACING HANDLERS

The daemon replaces a pool's handlers one at a time when you run *wpctl reload --restart*. It also does so when a
reload changes their program, user, directory, environment, needs or limits.

A new handler starts beside the old ones. When it is ready, one old handler finishes its jobs and then sees the end
of its input. If it has not exited after *kill_timeout*, it gets SIGTERM. If there is no free slot for an extra handler,
an old one stops before the new one starts.

If a new handler fails to start, the remaining old ones keep running. After a change of settings, the daemon keeps
trying. After *--restart*, it gives up. The last old handler stays until a new one is ready, even beyond *idle_timeout*.

With *max_jobs*, the daemon starts a handler's replacement early, at three quarters of the limit, if the pool has more
than one worker.

# RESOURCES

A handler holds the resources in the pool's *need* for as long as it runs, so you cannot give a payload *--need*.

When another pool is waiting for a handler's slot, the handler stops between two jobs, unless that would take its pool
below *min_workers*. If the handler still has jobs to do, it may first work for as long as it took to load.

# EXAMPLES

This handler counts the words in a string. Save it as _/srv/words.py_:

```
import json

answers = open(4, "w", buffering=1)  # flushes each line
answers.write('{"ready": true}\\n')
for line in open(3):
    job = json.loads(line)
    count = len(job["payload"].split())
    answer = {"id": job["id"], "result": count}
    answers.write(json.dumps(answer) + "\\n")
```

Give it a pool in *wpd.conf*(5):

```
pools = {
  words = { handler = ["python3", "/srv/words.py"]; user = "ann"; };
};
```

After *wpctl reload*, the user _ann_ can send it jobs:

```
$ wpctl run -p words --payload '"two words"'
2
$ printf '%s\\n' 'one' 'one two' | wpctl map -k -p words --text
1
2
```

There are more handlers, in Python, Node, shell and C, in _etc/examples/_. That directory is in the source, and is
installed under _share/doc/wpd/_.

# SEE ALSO

*wpctl*(1), *wpd.conf*(5), *wpd*(8)
