#include "control/connection.h"

#include <errno.h>
#include <sys/epoll.h>

#include "base/discard.h"

enum {
    READ_SIZE = 64 * KIB
};

void connection_touch(Connection *connection) {
    if (!connection->pending)
        list_append(&connection->server->pending, &connection->in_pending);
    connection->pending = true;
}

void connection_hang_up(Connection *connection) {
    connection->source = sd_event_source_disable_unref(connection->source);
    discard_connection(&connection->fd);
    connection->input_ended = true;
    connection_touch(connection);
}

/* Returns whether there may be more to read. */
static bool receive(Connection *connection, size_t wanted) {
    char chunk[READ_SIZE];
    ssize_t size = wanted > 0 ? receive_some(connection->fd, chunk, wanted, &connection->fds_in) : -EAGAIN;

    if (size > 0) {
        inbox_reserve(&connection->in, (size_t)size);
        buffer_add(&connection->in.bytes, chunk, (size_t)size);
    } else if (size != -EAGAIN) {
        connection->input_ended = true;
    }
    return size > 0;
}

static int on_event(sd_event_source *source, int fd, uint32_t events, void *data) {
    Connection *connection = data;

    (void)source, (void)fd;
    if (events & (EPOLLHUP | EPOLLERR)) {
        /* One-way calls count even though their sender has gone. */
        while (!connection->input_ended && receive(connection, READ_SIZE))
            continue;
        connection_hang_up(connection);
    } else if (events & EPOLLIN) {
        receive(connection, budget_read_size(connection, READ_SIZE));
    }
    connection_touch(connection);
    return 0;
}

static Tenant *join_tenant(Server *server, uid_t user) {
    Tenant *tenant = server_tenant(server, user);

    if (!tenant) {
        tenant = NEW(Tenant);
        tenant->user = user;
        list_append(&server->tenants, &tenant->node);
    }
    tenant->connections++;
    return tenant;
}

void connection_open(Server *server, int fd, Peer peer) {
    Connection *connection = NEW(Connection);

    *connection =
        (Connection){.server = server, .fd = fd, .call = {.manager = server->manager, .peer = peer}};
    connection->tenant = join_tenant(server, peer.identity.uid);
    budget_join(connection);
    list_append(&server->connections, &connection->in_server);
    if (sd_event_add_io(server->event, &connection->source, fd, EPOLLIN, on_event, connection) < 0)
        connection_hang_up(connection);
    else
        receive(connection, budget_read_size(connection, READ_SIZE)); /* the call is usually there already */
    connection_touch(connection);
}

static void send_output(Connection *connection) {
    Buffer *out = &connection->out;

    while (connection->source && connection->sent < out->size) {
        ssize_t size = send_some(connection->fd, out->data + connection->sent, out->size - connection->sent,
                                 &connection->fds_out);
        if (size == -EAGAIN)
            return;
        if (size < 0)
            connection_hang_up(connection);
        connection->sent += (size_t)MAX(size, 0);
        fdlist_close(&connection->fds_out);
    }
    fdlist_close(&connection->fds_out);
    buffer_free(out);
    connection->sent = 0;
}

static bool begin_next_call(Connection *connection) {
    size_t size = 0;
    const char *text = inbox_next(&connection->in, &size);

    if (MAX(size, connection->in.searched) > CALL_SIZE_MAX) {
        connection_refuse(connection, ERROR_BAD_INPUT, "the call is longer than 18 MiB");
        return true;
    }
    if (text)
        call_begin(connection, text, size);
    if (inbox_unread(&connection->in) == 0)
        inbox_clear(&connection->in);
    return text;
}

static void connection_free(Connection *connection) {
    Server *server = connection->server;

    connection_hang_up(connection);
    list_remove(&server->pending, &connection->in_pending);
    list_remove(&server->connections, &connection->in_server);
    budget_leave(connection);
    if (--connection->tenant->connections == 0) {
        list_remove(&server->tenants, &connection->tenant->node);
        free(connection->tenant);
    }
    call_end_cleanup_hook(&connection->call);
    if (connection->call.session)
        connection->call.session->fire(connection->call.session);
    discard_fds(&connection->fds_in);
    inbox_clear(&connection->in);
    ARRAY_FREE(&connection->call.peer.identity.groups);
    free(connection);
}

/* A client that does not read its replies, or calls ahead of them, is not read from either. */
static void choose_events(Connection *connection) {
    bool blocked = connection->out.size > 0;
    bool ahead = (blocked || connection->message) && inbox_unread(&connection->in) > 0;

    sd_event_source_set_io_events(connection->source,
                                  (blocked ? EPOLLOUT : 0) |
                                      (ahead || connection->line || connection->input_ended ? 0 : EPOLLIN));
}

static bool hook_is_due(const Connection *connection) {
    switch (connection->source ? connection->hook_event : HOOK_ON_HANGUP_ONLY) {
    case HOOK_ON_DRAIN:
        return connection->out.size == 0;
    case HOOK_ON_ROOM:
        return !connection->line;
    default:
        return !connection->source;
    }
}

void connection_advance(Connection *connection) {
    send_output(connection);
    if (connection->hook && hook_is_due(connection)) {
        Hook *hook = TAKE(connection->hook);
        hook->fire(hook);
    } else if (!connection->message && connection->out.size == 0 && !begin_next_call(connection)) {
        if (connection->input_ended) {
            connection_free(connection);
            return;
        }
        budget_account(connection);
        budget_ask_to_read(connection);
    }
    budget_account(connection);
    if (connection->source && !connection->pending)
        choose_events(connection);
}
