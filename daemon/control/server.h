/* The listening socket and its connections. */
#pragma once

#include <sys/stat.h>
#include <systemd/sd-event.h>

#include "base/log.h"
#include "control/budget.h"
#include "control/call.h"

/* The connections of one user. */
typedef struct Tenant {
    ListNode node;
    uid_t user;
    size_t connections;
} Tenant;

struct Server {
    /* Set by the owner. */
    sd_event *event;
    Manager *manager;
    void (*dispatch)(Call *call);
    int64_t (*job_of)(const Call *call); /* the running job that the caller is a process of, or 0 */
    size_t connections_max;

    const char *path; /* NULL if the socket is systemd's */
    struct stat socket_file;
    sd_event_source *listener, *listen_again;
    List connections, pending, tenants, budgets;
    int accept_error; /* of the last try, or 0 */
    LogLimit log_limit;
};

/* Makes a socket at `path`, unless one was `inherited`. Logs what goes wrong. */
int server_listen(Server *server, const char *path, int inherited);

/* Begins calls, sends replies and fires hooks. Returns whether there was anything to do, and lowers `*due` to
 * when there may be more. */
bool server_settle(Server *server, Usec *due);

void server_stop_listening(Server *server);
void server_hang_up(Server *server);

/* For a connection that has just been accepted. The second answers its first call, read or not. */
int server_read_peer(int fd, Peer *peer);
void server_turn_away(int fd, Error error, const char *reason);
