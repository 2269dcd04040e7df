/* A connection to the daemon. It blocks, and belongs to one thread. */
#pragma once

#include "base/fd.h"
#include "base/units.h"
#include "cli/options.h"
#include "proto/varlink.h"

#define AUTO_CLIENT CLEANUP(client_close)

typedef struct Failure {
    int exit_code; /* 0 if there was none */
    char *message;
    json_t *details; /* the error's parameters, if it came from the daemon */
} Failure;

void failure_clear(Failure *failure);

typedef struct Client {
    const Options *options;
    int fd;
    bool connected; /* it connects at the first call */
    Inbox in;
    FdList fds;     /* that came with the last reply */
    bool continues; /* more replies follow the last */

    /* For a call that changes something: what is unknown if the daemon goes before it answers. */
    const char *unknown_if_lost;
    bool may_start_daemon;
    bool waits_for_daemon; /* the daemon was there a moment ago, so the first call waits for it too */
    bool ends_with_stdout; /* die of SIGPIPE, even while waiting, once no one reads standard output */
    bool unsent, lost;

    /* While it waits for the daemon to come back, a daemon that fails to start counts as one that is away. */
    bool awaits_return; /* no daemon has served this connection yet */
    Usec away_since;    /* 0 unless the last connection was answered by a failed start */
} Client;

void client_close(Client *client);

/* These take the reference to `parameters`. `fds` may be NULL. Any failure ends the program. */
void client_send(Client *client, const char *method, json_t *parameters, bool more, const FdList *fds);
json_t *client_receive(Client *client);
json_t *client_call(Client *client, const char *method, json_t *parameters);

/* For a call that can safely be made again. The first returns NULL if it has to be, as the daemon has
 * restarted, and the second does that itself. */
json_t *client_receive_or_reconnect(Client *client);
json_t *client_call_across_restarts(Client *client, const char *method, json_t *parameters);

/* Returns whether the daemon came back in that time. */
bool client_reconnect(Client *client, Usec patience);
Usec reconnect_patience(void);

/* Returns NULL after filling in `failure`. */
json_t *client_try_receive(Client *client, Failure *failure);

/* Waits for a reply, for `other` to be readable (-1 for none) or for the timeout, which is as poll()'s.
 * Returns whether it was the reply. */
bool client_await(Client *client, int other, int timeout);

/* Whether standard output is a pipe or a socket, whose reader can go away. */
bool stdout_has_reader(void);

/* Returns NULL if it is not JSON. */
json_t *load_trusted_json(Slice text);

/* Fields of a reply. An absent one is NULL, 0 or false. */
const char *text_of(const json_t *object, const char *key);
int64_t integer_of(const json_t *object, const char *key);
bool flag_of(const json_t *object, const char *key);
Usec time_of(const json_t *object, const char *key);
Usec seconds_of(const json_t *object, const char *key);
char *quoted_bytes_of(const json_t *object, const char *key);
