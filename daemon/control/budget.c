#include "control/budget.h"

#include "control/connection.h"

static const size_t CROWDED = CALL_SIZE_MAX, HELD_MAX = 4 * CALL_SIZE_MAX;

/* A burst of large replies may go further, while they are being read. */
static const size_t BURST_MAX = 4 * HELD_MAX;
static const Usec TIME_TO_READ = SECOND;

/* Thousands of ordinary calls may be waiting, and the limit on connections is enough for those. */
static const size_t USUAL_SIZE = 16 * KIB;

/* Ten times what the largest call needs. */
static const Usec TIME_TO_SEND = 250 * MSEC;

static size_t beyond_the_usual(size_t size) {
    return size - MIN(size, USUAL_SIZE);
}

static void set_held(Connection *connection, size_t held) {
    connection->server->budget.held += held - connection->held;
    connection->tenant->held += held - connection->held;
    connection->held = held;
}

void budget_account(Connection *connection) {
    set_held(connection, connection->in.bytes.size + connection->out.size +
                             beyond_the_usual(connection->message_size) +
                             beyond_the_usual(connection->call.session_size));
}

static void leave_line(Connection *connection) {
    if (TAKE(connection->awaits_turn))
        list_remove(&connection->server->budget.line, &connection->in_line);
}

bool budget_allows(Connection *connection) {
    Budget *budget = &connection->server->budget;
    bool may = budget->held <= CROWDED || budget->turn == connection || !connection->source ||
               inbox_unread(&connection->in) <= USUAL_SIZE;

    if (may)
        leave_line(connection);
    else if (!connection->awaits_turn)
        list_append(&budget->line, &connection->in_line);
    connection->awaits_turn = !may;
    return may;
}

void budget_end_turn(Connection *connection) {
    Budget *budget = &connection->server->budget;

    if (budget->turn == connection)
        budget->turn = NULL;
}

void budget_forget(Connection *connection) {
    set_held(connection, 0);
    leave_line(connection);
    budget_end_turn(connection);
}

/* It goes to the user who holds least, and to that one's call which has come furthest. */
static void give_turn(Budget *budget, Usec now) {
    Connection *next = LIST_FIRST(&budget->line, Connection, in_line);

    LIST_FOR_EACH(Connection, other, &budget->line, in_line)
        if (other->tenant == next->tenant ? other->held > next->held
                                          : other->tenant->held < next->tenant->held)
            next = other;
    leave_line(next);
    connection_touch(next);
    budget->turn = next;
    budget->turn_ends = now + TIME_TO_SEND;
}

/* A call that is at work ends by itself, and no sooner for being hung up on. */
static bool may_be_shed(const Connection *connection, Usec now) {
    if (!connection->source || connection->held <= USUAL_SIZE)
        return false;
    if (connection->out.size > 0)
        return now - connection->sent_at >= TIME_TO_READ || connection->server->budget.held > BURST_MAX;
    return !connection->message || connection->hook;
}

/* The largest connection of the user who holds most. */
static void shed_largest(Server *server, Usec now) {
    Connection *largest = NULL;

    LIST_FOR_EACH(Connection, other, &server->connections, in_server)
        if (may_be_shed(other, now) &&
            (!largest || (other->tenant == largest->tenant ? other->held > largest->held
                                                           : other->tenant->held > largest->tenant->held)))
            largest = other;
    if (!largest)
        return;
    if (log_limit_allows(&server->log_limit))
        log_warning(
            "clients leave too much unread or unfinished; closing the connection of process %d of user %u",
            largest->call.peer.pid, largest->tenant->user);
    inbox_clear(&largest->in);
    connection_hang_up(largest);
}

Usec budget_enforce(Server *server, Usec now) {
    Budget *budget = &server->budget;

    if (budget->held > HELD_MAX)
        shed_largest(server, now);

    /* One whose call has begun keeps its turn, so a slow disk lets no more in. */
    if (budget->turn && !budget->turn->message && now >= budget->turn_ends)
        budget->turn = NULL;
    if (budget->held <= CROWDED) {
        LIST_FOR_EACH(Connection, connection, &budget->line, in_line)
            connection_touch(connection);
    } else if (!budget->turn && budget->line.size > 0) {
        give_turn(budget, now);
    }
    return budget->held > HELD_MAX || budget->line.size > 0 ? now + TIME_TO_SEND : NEVER;
}
