wpd-redis(1)

# NAME

wpd-redis - share one queue among the wpd daemons of many machines

# SYNOPSIS

*wpd-redis work* *--stream* _NAME_ [*-p* _POOL_] [*--* _CMD_...]++
*wpd-redis map* *--stream* _NAME_++
*wpd-redis status* *--stream* _NAME_

# DESCRIPTION

A stream in Redis (6.2 or later) or Valkey holds the queue. On each machine a
_feeder_, which is an ordinary client of *wpd*(8), passes its entries to a pool and
sends back the outcomes. An entry is run at least once, and gets exactly one result.

*work* [_CMD_...]
	Be the feeder. An entry's payload goes to the pool's handler, or takes the place of *{}*
	in _CMD_ as in *wpctl map*. The jobs run as the feeder's user, in its directory and
	environment, with the stream's name as their label. Retries, timeouts and needs are the pool's.

	SIGTERM gives back the jobs that have had no attempt, and waits for the running ones. Jobs
	that wait for a retry stay in the daemon, as all do after a second signal or a crash. The next
	feeder of that name finds them, unless others have taken over by then.

*map*
	Add an entry for each line of stdin and print the outcomes, as *wpctl map* does, with its
	*-0*, *-k*, *--text* and *--json*. A line is JSON if the machines have handlers, and the
	argument if they have commands; before any has joined, plain lines need *--text*. A job's id is
	its line's number among the items. It waits while a million entries are in the stream, and
	for *WPD_RECONNECT* (60 s) while the server is away.

	Ctrl-C cancels the jobs, running ones too, and so does the first failure with *--halt*.
	*--detach* prints how many were added.

*status* [*--json*]
	The backlog, and each machine's free workers, entries and last word. A machine is _up_, _silent_, or
	has _no_room_ as its pool is paused or busy with local jobs.

# OPTIONS

*--url* _URL_
	*redis://*[_USER_*@*]_HOST_[*:*_PORT_][*/*_DB_], or *unix://*[_USER_*@*]_/PATH_. The default is
	_redis://localhost_. *rediss://* is TLS, and is refused if hiredis had none (before 1.0).

*--ca-file* _FILE_
	Trust these certificates, and not the system's. The server's has to be for _HOST_.

*--password-file* _FILE_
	The default is the systemd credential _password_, if there is one. A URL cannot hold a password.

*work* also takes *--socket*, *--user* and *--system* as *wpctl*(1) does, and:

*--name* _NAME_
	Of this machine, by default _HOST/POOL_. If two feeders of a stream have one name, the earlier exits 78,
	and if they are on two machines its jobs run again.

*--takeover* _DURATION_
	Others take over this machine's entries when it has been silent for this long; 30 s by default.

*--keep* _DURATION_, *--keep-max* _N_
	Every second, trim the results that are older than a day, and all but the latest million. The
	strictest feeder decides.

# STREAMS

_NAME_
	An entry has the field *payload*: JSON for a handler, or any bytes for a command. With the field
	*text* set to 1, a handler gets it as a string. It can have 16 MiB. A larger
	one is malformed, but idle feeders may each read it once. Any client can add one:

	*XADD images \* payload '{"path": "a.png"}'*

_NAME_*:results*
	*id* is the entry's, and *machine* and *job* say where it ran. *state* is as in *wpctl*(1). A payload has
	its *result*; a command has *exit_code*, and up to 16 MiB each of *stdout* and *stderr*, past which
	*output_lost* counts the bytes. One that did not succeed has *reason* and *payload*. The result is added
	and the entry deleted in one step.

_NAME_*:dead*
	The *id*, a *reason* and the first 500 fields of each entry that is malformed, or was lost five times. It has
	a failed result too. This stream is never trimmed.

The group _wpd_, and other keys that begin with _NAME_*:*, are the feeders' own. Give a stream's machines one
kind of pool. This is all that a user in an ACL needs:

```
ACL SETUSER wpd on >PASSWORD ~NAME ~NAME:* +@scripting +@stream +@hash +@keyspace +select +time +info
```

Such a user gets no warning about *appendfsync*. That takes *CONFIG GET*, which would also
show the server's passwords.

# WHAT A MACHINE TAKES

One entry for each worker that is free of local jobs, and more, up to 4,096, only while
entries are finished within 100 ms. Those that have not started after two seconds go
back, and show as _dropped_ in *wpctl list*. A paused pool takes none.

An entry that has been tried stays on its machine, which keeps its count of attempts and
its back-off. While it waits for a retry it takes no worker's place, up to 1,000 entries a
machine. If another machine takes it over, its count starts again.

A feeder renews its claim every second, unless its daemon is away. The entries of a
silent machine are _lost_, and so is one whose command was _interrupted_; they are run
again. One that was lost twice is a suspect, and a machine runs only one suspect at a
time, so that its neighbours do not die with it. A machine that comes back reports what
it has finished, where the first result stands, and cancels the rest.

# SECURITY

Whoever can write to the stream chooses payloads, but neither a program nor an option.
A placeholder is refused in the first word, and in an option before its *=*, and an entry that would
make a word begin with a dash is malformed unless _CMD_ has *--* before it. Do not put
*{}* into a script, or where *env* or *ssh* would run it: write *sh -c '... "$1"' sh {}*.

# THE SERVICE

_wpd-redis@NAME.service_ feeds the system's daemon from the stream _NAME_, as the user
_wpd-redis_, whom a handler's pool has to *allow*. It reads _URL_, _POOL_, _COMMAND_, _OPTIONS_
and _STREAM_ from _/etc/wpd/redis/NAME.env_, and the password from
_/etc/credstore/wpd-redis.NAME_ if that exists. It is restarted after a failure, except one
that would recur, such as a wrong password (exits 64, 65, 77 and 78).

# EXIT STATUS

As for *wpctl*(1), where 69 is also no server, and 77 a wrong password. *work* waits for a server
or a daemon that goes away, for as long as it takes.

# SEE ALSO

*wpctl*(1), *wpd.conf*(5), *wpd-handler*(7)
