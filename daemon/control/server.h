/* The listening socket and its connections. */
#pragma once

#include <systemd/sd-event.h>

#include "base/log.h"
#include "control/call.h"

typedef struct Server {
    /* Set by the owner. */
    sd_event *event;
    Manager *manager;
    void (*dispatch)(Call *call);
    size_t connections_max;

    const char *path;
    sd_event_source *listener, *listen_again;
    List connections, pending;
    size_t held; /* bytes in all connections' buffers */
    LogLimit log_limit;
} Server;

/* Takes the place of a socket that a crashed daemon left. Logs what goes wrong. */
int server_listen(Server *server, const char *path);

/* Begins calls, sends replies and fires hooks. Returns whether there was anything to do. */
bool server_settle(Server *server);

void server_stop_listening(Server *server);
void server_hang_up(Server *server);
