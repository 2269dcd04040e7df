wpctl(1)

# NAME

wpctl, workpoolctl - queue jobs with wpd, and look after its workers

# SYNOPSIS

*wpctl* [_OPTIONS_] _COMMAND_ [_ARGUMENTS_]

# DESCRIPTION

A job is _waiting_ (for a time or another job), _queued_ or _running_, and ends as
_succeeded_, _failed_, _timed_out_, _cancelled_, _dropped_ (by a full queue, or by *wpd-redis*(1)),
_skipped_ (a dependency did not succeed) or _interrupted_ (the daemon or the
machine stopped under it). Ids rise and are never reused.

_JOBS_ below is ids, as *28 29* or *28,29*, or a selection among your jobs: any of *--label* _L_,
*--state* _S_[,_S_] and *-p* _POOL_ together. The state _unsuccessful_ stands for
every ending but _succeeded_.

Of other users' jobs you see only that they exist, with their states and times.
Only root and *admin_group* may change pools or cancel those jobs.

Where no system configuration is installed, or with *--user*, the first *submit*,
*run* or *map* starts your own daemon, and says so. Its jobs have the nice value,
the ulimits and the CPUs of that command.

# RUNNING JOBS

*submit* _CMD_...
	Queue a job in your directory, environment and umask, with no input, and
	print its id once it is on disk. The environment also gets *WPD_JOB_ID*,
	*WPD_ATTEMPT*, *WPD_POOL* and *WPD_SOCKET*.

*run* _CMD_...
	Wait for a worker, run the command on your own stdin, stdout and stderr,
	forward signals to it, and exit as it did. Its output is not kept. It is
	never retried, and is cancelled if *wpctl* or the daemon goes away. It has no controlling
	terminal, so a program that opens _/dev/tty_ for a password cannot.
	Started in the background of a terminal, it gets no input from it. Like *map*, it leaves
	alone any signal that was ignored when it started.

*map* _CMD_...
	Queue a job for each line of stdin; see *MAP*.

In a handler's pool (*wpd-handler*(7)) there is no _CMD_. *submit* and *run* take
*--payload* _JSON_, where *-* reads stdin, and *map* reads JSON Lines. *run*, *map*
and *log* print each result as one line of JSON.

Options end at the command's first word, or at *--*. These three take:

*-p*, *--pool* _POOL_
	The pool, by default _default_.

*--label* _L_
	A name to select the jobs by, of at most 255 bytes.

*--shell*
	Join the words into a script for *sh -c*.

*--priority* _N_
	Higher runs first, and equals in order of arrival. The default is 0.

*--timeout* _DURATION_
	Stop the job when it has run this long. It can only shorten the pool's.

*--need* _NAME_[=_N_]
	Take _N_ slots of a resource, 1 by default. It may be repeated. Asking for
	more than exist is refused with 65. Your unfinished jobs in one pool can have
	1,000 different sets of needs.

*--retries* _N_
	Try again up to _N_ times, in place of the pool's *retries*, if it fails, times
	out or is interrupted. It waits *retry_delay* first, and twice as long each time
	up to an hour, with up to a quarter more at random.

*--delay* _DURATION_
	Start no sooner than this from now.

*--after* _ID_[,_ID_], *--after-any* _ID_[,_ID_]
	Start when those jobs have succeeded, and be _skipped_ if one does not; or start
	when they have ended in any way.

*--key* _K_
	If you have a job with this key, answer with that one and say so. The exit is
	65 if its work differs; payloads are compared by value, whatever their spacing or the
	order of their members. A key lasts as long as its job is kept. Given to *map*, it
	names the whole input: run the same line again, and only what is missing is queued, with the
	first one's needs, dependencies, timeout, retries and output file.

*--unique* _NAME_
	The same, but only in that pool and while that job is unfinished, and whatever its work. A *map* then reads
	no input, and prints the other's output and exits as that should.

*--output* _FILE_
	The job opens this file as you, and writes both streams to it. *{id}* stands for
	its id. wpd neither flushes, limits nor deletes it, and *log* only names it.
	A job's first attempt empties it, and later ones and the jobs of a *map* that share
	one file append.

# NESTED JOBS

A job that waits through *run*, *map*, *wait*, *log -f* or a blocked *submit*
lends its place: the jobs that it waits for run there, one at a time and ahead
of the queue. So nested work finishes even in a pool of one, and while the
daemon drains. A pool takes such a job only while fewer than its *max_workers*
are working, so two that are joined by a pipe need two workers, as they do
anywhere. A paused pool takes none, which holds up *pause --wait*.

A wait that can never end is refused with 76, and the cycle is spelled out: on
the job itself, through other jobs, for a resource that a waiting job holds, or
past *max_total_workers*.

# FOLLOWING JOBS

*wait* _JOBS_
	Wait until the jobs have ended; those that already have count too. A
	selection means the jobs that match it now, and those that a running *map*
	is still to add. One that matches nothing is an error.

*wait --idle*
	Wait until you have no unfinished job, and judge none.

*list* [*--all*] [*--items* [*-0*]] [_JOBS_]
	A row for each job: by default the running ones, the next 20 and the latest
	20 to end; otherwise every match. *--items* prints just their items or payloads,
	as *map* reads them. Payloads are JSON, so give them back without *--text*.

*show* _ID_...
	A job's times, CPU time and peak memory, and why it waits or did not
	succeed. In a cgroup, a peak above 16 MiB is that of all its processes and
	the files they cached; otherwise it is that of its largest process.
	_Deliveries_ counts how often a payload was given to a handler, if that is more than its attempts.

*log* [*-f*] [*--attempt* _N_] _JOBS_
	Each job's stdout on stdout and stderr on stderr, byte for byte, in the
	order of their ids. *-f* goes on until they end, and with *--label* until
	a running *map* has added its last. It is the last attempt's output, unless you
	name another. *-f* begins with the attempt that is running or next, if there is one,
	and goes on through those that follow. Of a job with *--output*, it names the file.

*wait*, *log -f* and *map* ride out a restart of the daemon, and lose or repeat
nothing. They wait for it for 60 s, or the duration in *WPD_RECONNECT*. A *map* that is run
again with its *--key* after some jobs were deleted says so, and exits 74.

# CHANGING JOBS

*cancel* [*--all*] _JOBS_
	Unstarted jobs never start. Running ones get SIGTERM, and SIGKILL after
	*kill_timeout*. A *map* whose next jobs the selection would match takes no
	more items. *--all* selects among every user's jobs.

*retry* _JOBS_
	Queue ended jobs again under the same ids and with their retries renewed, with the
	jobs that were skipped for them, and print the count. It says why it left a job out. A selection leaves out those that
	succeeded, unless *--state* names them. Only the owner and root may, and *allow* is
	checked again. A job is left out while one of its *--unique* name is unfinished.
	When the queue is full it stops, says how many were retried, and exits 75.

*prioritize* _N_ _JOBS_
	Give unstarted jobs the priority _N_.

*clean* [*--all*] _JOBS_
	Delete ended jobs and their output, as *keep* does in time. Those that a client or
	an unfinished job still waits for stay. The store uses the space again, but does
	not shrink. *--all* is all of yours, or for root everyone's.

# POOLS

*status* [*-p* _POOL_]
	Each pool's bounds, queue, counters since the daemon started and workers;
	and what needs attention, such as jobs interrupted in the last week. See *MONITORING*.

*add* [_N_], *remove* [_N_]
	Shift both of a pool's bounds by _N_ workers, 1 by default. New workers
	start at once. Idle workers go first, and a busy one finishes its job. The
	offset lasts across restarts, until that pool's bounds change in the file.
	*remove* warns if it leaves the pool with no workers.

*pause* [*--wait*], *resume*
	A paused pool accepts jobs and starts none, across restarts too. Without *-p*
	these mean every pool. *--wait* returns when nothing runs, which includes the payloads
	that were written ahead to a handler (*wpd-handler*(7)).

*reload* [*--restart* _POOL_]
	Apply the edited *wpd.conf*(5), and print what changed or what is wrong.

	*--restart* then replaces the pool's handlers one at a time, and returns when
	no old one is left. If a new one does not start, the old ones that are left stay and
	the exit is 1. A pool that has none starts one to try it, if it may have one now. The pool's *user* may do this too, and the file is then left alone.

# MONITORING

Utilisation and throughput are of the last minute. Percentiles of wait and run
time are of the last five to ten minutes, and within a tenth.

While jobs queue, the daemon compares their CPU time with the machine's idle time,
pressure and free memory. After a few seconds of that, *status* says if the pool is
too small or too large by half or more, and what to set, for as long as jobs are queued. It cannot see a limit
elsewhere, such as a database's or a GPU's, and says nothing when it does not know.

*top*
	*status*, live and with charts, until *q*.

*events* [*-p* _POOL_]
	A line for each change to a job, a worker or a pool. A reader that falls behind is
	told how many it lost.

*metrics*
	Prometheus text. *systemctl enable --now wpd-metrics.timer* keeps it in
	_/var/lib/prometheus/node-exporter/wpd.prom_ for node_exporter; set *FILE* in a drop-in
	of _wpd-metrics.service_ for another place. _share/wpd/wpd.rules.yml_ has alert rules.

# MAP

The item takes the place of these, anywhere in a word, or is appended:

[[ *{}*
:[ the item
:[ _music/a.wav_
|  *{.}*
:  without its extension
:  _music/a_
|  *{/}*
:  its file name
:  _a.wav_
|  *{//}*
:  its directory
:  _music_
|  *{/.}*
:  its bare name
:  _a_

*--dry-run* prints the commands, and needs no daemon.

GNU parallel's *{#}*, *{%}*, *{= =}* and *{-1}* are refused, and so is *{2}* at the start
of a word without *--colsep*. Other braces are text, as in *${x}*, *a{2}*, awk and JSON.

With *--shell* the item is passed as a quoted parameter and is never script text, so a
placeholder must stand outside quotes, arithmetic and here-documents:

```
wpctl map --shell 'convert {} "small/$(basename {})"' <images.txt
```

Keep the item out of text that another program runs, such as that of *sh -c*, *ssh* or
*awk*, and pass it as an argument. Write the braces that are meant for *find* as *{""}*.

A byte order mark, the CR of a CRLF and blank lines are passed over. With *-0*
items end in NUL, and every byte counts. An item of 128 KiB or more is reported
and left out, and the exit is 65. So is a line for a handler that is not JSON or
has more than 16 MiB; with *--text* each line is a string, and has to be UTF-8.
A JSON array on one line is one payload, and *map* says so if it is the whole input.

Each job's output is printed whole as the job ends, or with *-k* in the order of
the input. Failures are summed up on stderr, where only the first traceback is printed whole. A payload that failed has no line on stdout; with
*--json* every job has one. If a job is retried by hand meanwhile, the first outcome that *map* saw stands. On a terminal, unless stdout is a
pipe, there is a progress bar with the jobs' label, which is _map-FIRST_ID_
unless you give one. Its time left follows the recent pace, and is not shown while nothing ends.

Jobs start while input is still coming, and go on while the terminal is stalled.
Ctrl-C, SIGTERM or a closed stdout cancels them. After a hang-up the stored ones
go on; *wait --label* then says if the input was cut short, and exits 1.
*--detach* prints the label once all jobs are stored, and exits.

With *--halt*, the first job to fail for good cancels the unstarted ones, and the running ones finish
without further retries. So that this is exact, its payloads are never written ahead to a handler, which
makes tiny ones slower. Run again with its *--key*, it takes more items only once that job has been retried.

# TABLES

```
printf '%s\\n' 'a.wav,"Hello, world"' | wpctl map --colsep , tag {1} --title {2}
```

With *--colsep* _SEP_, *{1}*, *{2}*, *{1.}* and so on are the columns of a row. _SEP_ is plain text,
*\\t* or *\\s+*. A row of empty cells is passed over. A row with too few columns, or of 128 KiB
or more, is left out whole, and the exit is 65.

Between commas, semicolons or tabs a cell may be in double quotes, as spreadsheets write it.
It can then hold separators and line breaks, where CRLF becomes LF, and a quote in it is
written twice. Blanks around the quotes are dropped; those of other cells stay. If a quote
never closes, or a stray one leaves the end of a row unclear, *map* names the line, reads no
further and exits 65.

A header or a title is a row like any other, so leave it out with *tail -n +2*. Nothing runs
if the command has *{lr}* where the header has the cell _lr_, or if the input begins with
Excel's _sep=;_.

# OPTIONS

*--socket* _PATH_, *--user*, *--system*
	Which daemon. Without these it is the one at *WPD_SOCKET*; else the system's,
	for root and wherever _/etc/wpd/wpd.conf_ exists; else your own. Unless the
	socket was named, *wpctl* talks only to a daemon run by root or by you.

*--json*
	Print JSON: for *list* and *show* a job a line, for *map* an outcome a line,
	for *log* a piece of a stream a line, and otherwise one object. An outcome has only the size
	of a stream past 16 KiB, which *log* prints. The fields
	are those of the socket's interface, and more may follow. Bytes that are not
	UTF-8, or hold a NUL, are written *{"base64": "..."}*.

Tables are cut to fit a terminal, and whole elsewhere. Colour is used only on a
terminal, and not if *NO_COLOR* is set.

# EXIT STATUS

*run*, and *wait* or *log -f* with one id, exit as the job did: its own code,
128 plus its signal, 124 if it timed out, 126 or 127 if it could not start, 1 if
its handler failed it, and 125 for any other ending, or any failure of another user's job.
*map*, and *wait* or *log -f* for several, exit 1
unless all succeeded. *wpctl*'s own failures are:

[[ 64
:[ bad usage
|  65
:  bad input
|  66
:  no such job or pool
|  69
:  no daemon
|  70
:  the outcome is unknown
|  74
:  it could not be stored, or output was lost
|  75
:  no room
|  76
:  it would deadlock
|  77
:  not allowed
|  78
:  bad configuration

# SEE ALSO

*wpd*(8), *wpd.conf*(5), *wpd-handler*(7), *wpd-redis*(1)
