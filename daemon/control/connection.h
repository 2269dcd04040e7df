/* One client's connection. Only the server and the connection's own call know it. */
#pragma once

#include "control/server.h"
#include "proto/varlink.h"

/* What fires a call's hook, beside the client's going. */
typedef enum HookEvent {
    HOOK_ON_HANGUP_ONLY,
    HOOK_ON_DRAIN,
    HOOK_ON_ROOM, /* for a reply */
} HookEvent;

struct Connection {
    ListNode in_server, in_pending;
    bool pending; /* server_settle() has to look at it */
    Server *server;
    Tenant *tenant;
    sd_event_source *source; /* NULL once the client has gone */
    int fd;
    bool input_ended;
    Inbox in;
    Buffer out;
    size_t sent;
    FdList fds_in, fds_out;

    /* See budget.h. */
    Budget *budget;
    Holdings held;
    Line *line; /* that it waits in, or NULL */
    ListNode in_line;

    Call call;
    json_t *message;     /* NULL between calls */
    size_t message_size; /* in memory */
    Hook *hook;
    HookEvent hook_event;
};

void connection_open(Server *server, int fd, Peer peer);
void connection_touch(Connection *connection);
void connection_hang_up(Connection *connection);

/* Does all that can be done now. It may free the connection. */
void connection_advance(Connection *connection);

/* In server.c. NULL if the user has no connection. */
Tenant *server_tenant(const Server *server, uid_t user);

/* In call.c. */
void call_begin(Connection *connection, const char *text, size_t size);
void call_end_cleanup_hook(Call *call);
void connection_refuse(Connection *connection, Error error, const char *message);
json_t *error_message(const char *error, json_t *parameters);
