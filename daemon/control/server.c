#include "control/server.h"

#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "control/connection.h"

static const size_t HELD_MAX = 48 * MIB;
static const Usec ACCEPT_PAUSE = 100 * MSEC;

static int read_peer(int fd, Peer *peer) {
    struct ucred credentials;
    socklen_t size = sizeof credentials;
    Buffer *groups = &peer->identity.groups;

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
        return -errno;
    *peer = (Peer){.identity = {credentials.uid, credentials.gid}, .pid = credentials.pid};

    /* A buffer that is too small is answered with the size that is needed. */
    size = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) < 0 &&
        getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, buffer_reserve(groups, size), &size) < 0)
        return -errno;
    buffer_resize(groups, size);
    return 0;
}

static void turn_away(int fd, Error error, const char *reason) {
    AUTO_BUFFER Buffer reply = {0};

    add_message(&reply, error_message(error_name(error), json_pack("{ss}", "message", reason)));
    send_some(fd, reply.data, reply.size, NULL);
}

static int on_listen_again(sd_event_source *source, uint64_t now, void *data) {
    Server *server = data;

    (void)source, (void)now;
    return sd_event_source_set_enabled(server->listener, SD_EVENT_ON);
}

/* The client stays in the backlog, where it would wake the loop again at once. */
static void pause_accepting(Server *server, int error) {
    if (log_limit_allows(&server->log_limit))
        log_warning("cannot accept a connection: %s", strerrordesc_np(error));
    server->listen_again = sd_event_source_disable_unref(server->listen_again);
    if (sd_event_add_time_relative(server->event, &server->listen_again, CLOCK_MONOTONIC, ACCEPT_PAUSE, 1,
                                   on_listen_again, server) >= 0)
        sd_event_source_set_enabled(server->listener, SD_EVENT_OFF);
}

static int on_connect(sd_event_source *source, int listener, uint32_t events, void *data) {
    Server *server = data;
    AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    Peer peer = {0};

    (void)source, (void)events;
    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED)
        pause_accepting(server, errno);
    if (fd < 0)
        return 0;

    if (read_peer(fd, &peer) < 0 || peer.identity.uid != geteuid())
        turn_away(fd, ERROR_NOT_ALLOWED, "this daemon serves only the user that runs it");
    else if (server->connections.size >= server->connections_max)
        turn_away(fd, ERROR_OVERLOADED, "the daemon has too many connections; try again later");
    else
        connection_open(server, take_fd(&fd), TAKE(peer));
    buffer_free(&peer.identity.groups);
    return 0;
}

/* Bound under another name and then renamed, so that whoever sees the socket can connect to it. */
static int bind_and_listen(int fd, const char *path) {
    AUTO_FREE char *temporary = xasprintf("%s.new", path);

    unlink(temporary);
    int r = unix_bind(fd, temporary);
    if (r == 0 && (chmod(temporary, 0600) < 0 || listen(fd, SOMAXCONN) < 0 || rename(temporary, path) < 0))
        return -errno;
    return r;
}

int server_listen(Server *server, const char *path) {
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int r = fd < 0 ? -errno : bind_and_listen(fd, path);

    if (r == 0)
        r = sd_event_add_io(server->event, &server->listener, fd, EPOLLIN, on_connect, server);
    if (r < 0)
        return log_failure(r, "cannot listen on %s: %s", path, strerrordesc_np(-r));
    take_fd(&fd);
    sd_event_source_set_io_fd_own(server->listener, true);
    server->path = path;
    return 0;
}

static void shed_largest(Server *server) {
    Connection *largest = NULL;

    LIST_FOR_EACH(Connection, connection, &server->connections, in_server)
        if (!largest || connection->held > largest->held)
            largest = connection;
    if (!largest)
        return;
    if (log_limit_allows(&server->log_limit))
        log_warning("clients leave too much unread or unfinished; closing the connection of process %d",
                    largest->call.peer.pid);
    inbox_clear(&largest->in);
    connection_hang_up(largest);
}

bool server_settle(Server *server) {
    size_t turns = server->pending.size;

    for (size_t turn = 0; turn < turns; turn++) {
        Connection *connection = LIST_POP(&server->pending, Connection, in_pending);
        connection->pending = false;
        connection_advance(connection);
    }
    if (server->held > HELD_MAX)
        shed_largest(server);
    return turns > 0;
}

void server_stop_listening(Server *server) {
    if (server->listener)
        unlink(server->path);
    server->listener = sd_event_source_disable_unref(server->listener);
    server->listen_again = sd_event_source_disable_unref(server->listen_again);
}

void server_hang_up(Server *server) {
    LIST_FOR_EACH(Connection, connection, &server->connections, in_server)
        connection_hang_up(connection);
}
