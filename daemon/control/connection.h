/* One client's connection. Only the server and the connection's own call know it. */
#pragma once

#include "control/server.h"
#include "proto/varlink.h"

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
    Usec sent_at; /* when the client last took some */
    FdList fds_in, fds_out;

    /* See budget.h. */
    size_t held;
    ListNode in_line;
    bool awaits_turn;
    int64_t ticket; /* of the call that has had to wait, or 0 */

    Call call;
    json_t *message;     /* NULL between calls */
    size_t message_size; /* in memory */
    bool has_replied;    /* to it, in part */
    Hook *hook;
    bool hook_awaits_drain;
};

void connection_open(Server *server, int fd, Peer peer);
void connection_touch(Connection *connection);
void connection_hang_up(Connection *connection);

/* Hangs up for want of memory. It may free the connection. */
void connection_shed(Connection *connection);

/* Does all that can be done now. It may free the connection. */
void connection_advance(Connection *connection);

/* In server.c. NULL if the user has no connection. */
Tenant *server_tenant(const Server *server, uid_t user);

/* In call.c. */
void call_begin(Connection *connection, const char *text, size_t size);
void call_end_aftermath(Call *call);
void connection_refuse(Connection *connection, Error error, const char *message);
json_t *error_message(const char *error, json_t *parameters);
