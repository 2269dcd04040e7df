/* A Varlink call, as a method sees it.
 *
 * A connection has one call at a time. Each ends with exactly one call_reply() or call_fail(), even if
 * the client has gone, and is not to be touched afterwards. Nothing here calls back into a method at
 * once: hooks fire from the main loop. */
#pragma once

#include <jansson.h>

#include "base/fd.h"
#include "core/record.h"
#include "proto/errors.h"

typedef struct Manager Manager;

typedef struct Hook {
    void (*fire)(struct Hook *hook);
} Hook;

/* Who is calling, as the kernel reports it. */
typedef struct Peer {
    Identity identity;
    pid_t pid;
} Peer;

typedef struct Call {
    Manager *manager;
    Peer peer;
    Hook *session; /* kept from call to call, and fired when the connection has closed and its call ended */
    size_t session_size; /* the memory that it holds */

    Hook *cleanup_hook; /* fired when the next call begins, or the connection has closed */

    const char *method;
    json_t *parameters;
    bool more, oneway;
    FdList fds; /* that came with it */

    /* See params.h. */
    json_t *unread;
    char *bad_parameter, *complaint;
} Call;

/* These take the reference to `parameters`. */
void call_reply(Call *call, json_t *parameters);
void call_reply_with_fds(Call *call, json_t *parameters, FdList *fds);
void call_reply_and_continue(Call *call, json_t *parameters);
void call_fail_with(Call *call, const char *error, json_t *parameters);
void call_fail(Call *call, Error error, const char *format, ...) PRINTF_LIKE(3);

/* For a call that will wait long, and holds only that much memory of its own. */
void call_drop_parameters(Call *call, size_t size_kept);

bool call_is_abandoned(const Call *call);

/* While a call waits for something else, `hook` fires if the client goes. */
void call_park(Call *call, Hook *hook);
void call_unpark(Call *call);

/* `hook` fires when the replies so far have been sent, or the client has gone. */
void call_when_drained(Call *call, Hook *hook);

/* Whether a reply of about that size may be made now. If not, the method lets go of what it has loaded, and
 * `hook` fires when it may try again, or the client has gone. */
bool call_has_room_to_reply(Call *call, size_t size, Hook *hook);
