/* Accepts connections, checks who is calling and whether there is room, and advances the pending
 * connections. */
#include "control/server.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/discard.h"
#include "control/connection.h"
#include "control/listener.h"

constexpr Usec ACCEPT_PAUSE = 100 * MSEC;

int server_read_peer(int fd, Peer *peer) {
    struct ucred credentials;
    socklen_t size = sizeof credentials;
    GroupArray *groups = &peer->identity.groups;

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
        return -errno;
    *peer = (Peer){.identity = {credentials.uid, credentials.gid}, .pid = credentials.pid};

    /* Ask with an empty buffer first. If there are groups, that call fails and sets `size` to the size
     * needed. */
    size = 0;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size) < 0 &&
        getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, ARRAY_RESERVE(groups, size / sizeof(gid_t)), &size) < 0)
        return -errno;
    groups->count = size / sizeof(gid_t);
    return 0;
}

void server_turn_away(int fd, Error error, const char *reason) {
    AUTO_BUFFER Buffer reply = {};

    add_message(&reply, error_message(error_name(error), json_pack("{ss}", "message", reason)));
    send_some(fd, reply.data, reply.size, nullptr);
}

ConnectedUser *server_find_user(const Server *server, uid_t user) {
    LIST_FOR_EACH(ConnectedUser, connected_user, &server->connected_users, node)
        if (connected_user->user == user)
            return connected_user;
    return nullptr;
}

/* A user may connect only while having fewer connections than there are free slots, so that one user cannot
 * take them all. */
static bool has_room_for(const Server *server, uid_t user) {
    const ConnectedUser *connected_user = server_find_user(server, user);

    return (connected_user ? connected_user->connections : 0) + server->connections.size <
           server->connections_max;
}

static int on_listen_again(sd_event_source *, uint64_t, void *data) {
    Server *server = data;

    return sd_event_source_set_enabled(server->listener, SD_EVENT_ON);
}

/* Stops accepting for a moment after accept() has failed. The client stays in the backlog, so it would
 * otherwise wake the event loop again at once. */
static void pause_accepting(Server *server, int error) {
    if (error != server->accept_error && log_limit_allows(&server->log_limit, "connections"))
        log_warning("cannot accept a connection: %s", strerrordesc_np(error));
    server->accept_error = error;
    server->listen_again = sd_event_source_disable_unref(server->listen_again);
    if (sd_event_add_time_relative(server->event, &server->listen_again, CLOCK_MONOTONIC, ACCEPT_PAUSE, 1,
                                   on_listen_again, server) >= 0)
        sd_event_source_set_enabled(server->listener, SD_EVENT_OFF);
}

static int on_connect(sd_event_source *, int listener, uint32_t, void *data) {
    Server *server = data;
    CLEANUP(discard_connection) int fd = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
    Peer peer = {};

    if (fd < 0 && errno != EAGAIN && errno != ECONNABORTED)
        pause_accepting(server, errno);
    else
        server->accept_error = 0;
    if (fd < 0)
        return 0;

    /* A user's daemon serves only that user and root. Root's daemon relies on the socket's permissions. */
    if (server_read_peer(fd, &peer) < 0 ||
        (geteuid() != 0 && peer.identity.uid != 0 && peer.identity.uid != geteuid()))
        server_turn_away(fd, ERROR_NOT_ALLOWED, "this daemon serves only the user that runs it");
    else if (!has_room_for(server, peer.identity.uid))
        server_turn_away(fd, ERROR_OVERLOADED,
                         "you have too many connections to the daemon; try again later");
    else
        connection_open(server, take_fd(&fd), TAKE(peer));
    ARRAY_FREE(&peer.identity.groups);
    return 0;
}

int server_listen(Server *server, const char *path, int inherited) {
    AUTO_CLOSE int fd = inherited >= 0 ? inherited : listener_create(path);
    int r = fd < 0 ? fd : sd_event_add_io(server->event, &server->listener, fd, EPOLLIN, on_connect, server);

    if (r < 0)
        return log_failure(r, "cannot listen on %s: %s", path, strerrordesc_np(-r));
    take_fd(&fd);
    sd_event_source_set_io_fd_own(server->listener, true);
    server->path = inherited < 0 && stat(path, &server->socket_file) == 0 ? path : nullptr;
    return 0;
}

bool server_settle(Server *server, Usec *due) {
    size_t turns = server->pending.size;

    for (size_t turn = 0; turn < turns; turn++) {
        Connection *connection = LIST_POP(&server->pending, Connection, in_pending);
        connection->pending = false;
        connection_advance(connection);
    }
    Usec review_at = budgets_advance(server, monotonic_now());
    *due = MIN(*due, review_at);
    return turns + server->pending.size > 0;
}

void server_keep_socket_file(Server *server) {
    server->path = nullptr;
}

void server_stop_listening(Server *server) {
    struct stat now;

    /* Remove the path only if it is still this daemon's socket. A socket unit may have replaced it. */
    if (server->listener && server->path && stat(server->path, &now) == 0 &&
        now.st_ino == server->socket_file.st_ino)
        unlink(server->path);
    server->listener = sd_event_source_disable_unref(server->listener);
    server->listen_again = sd_event_source_disable_unref(server->listen_again);
}

void server_hang_up(Server *server) {
    LIST_FOR_EACH(Connection, connection, &server->connections, in_server)
        connection_hang_up(connection);
}
