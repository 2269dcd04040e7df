#include "control/budget.h"

#include "control/connection.h"

/* Replies that are being read count only against the last. */
static const size_t CROWDED = CALL_SIZE_MAX, HELD_MAX = 4 * CALL_SIZE_MAX, BURST_MAX = 16 * CALL_SIZE_MAX;

/* Thousands of ordinary calls may be waiting, and the limit on connections is enough for those. */
static const size_t USUAL_SIZE = 16 * KIB;

/* The first is ten times what the largest call needs. */
static const Usec TIME_TO_SEND = 250 * MSEC, TIME_TO_READ = SECOND;

static size_t beyond_the_usual(size_t size) {
    return size - MIN(size, USUAL_SIZE);
}

static void set_held(Connection *connection, size_t held) {
    connection->server->budget.held += held - connection->held;
    connection->tenant->held += held - connection->held;
    connection->held = held;
}

void budget_account(Connection *connection) {
    set_held(connection, beyond_the_usual(connection->in.bytes.size) +
                             beyond_the_usual(connection->out.size) +
                             beyond_the_usual(connection->message_size) +
                             beyond_the_usual(connection->call.session_size));
}

size_t budget_read_size(const Connection *connection, size_t wanted) {
    const Budget *budget = &connection->server->budget;
    bool take_turns = budget->held > CROWDED || budget->line.size > 0;

    if (!take_turns || budget->turn == connection || !connection->source)
        return wanted;
    return MIN(USUAL_SIZE - MIN(inbox_unread(&connection->in), USUAL_SIZE), wanted);
}

static void leave_line(Connection *connection) {
    if (TAKE(connection->awaits_turn))
        list_remove(&connection->server->budget.line, &connection->in_line);
}

bool budget_allows(Connection *connection) {
    Budget *budget = &connection->server->budget;

    if (budget_read_size(connection, 1) > 0) {
        leave_line(connection);
        return true;
    }
    if (!connection->awaits_turn)
        list_append(&budget->line, &connection->in_line);
    connection->awaits_turn = true;
    if (!connection->ticket)
        connection->ticket = ++budget->tickets;
    return false;
}

void budget_end_turn(Connection *connection) {
    Budget *budget = &connection->server->budget;

    connection->ticket = 0;
    if (budget->turn == connection)
        budget->turn = NULL;
}

void budget_forget(Connection *connection) {
    set_held(connection, 0);
    leave_line(connection);
    budget_end_turn(connection);
}

/* Users take turns, and each one's calls go in order. One that was too slow has kept its ticket. */
static void give_turn(Budget *budget, Usec now) {
    Connection *next = LIST_FIRST(&budget->line, Connection, in_line);

    LIST_FOR_EACH(Connection, other, &budget->line, in_line)
        if (other->tenant == next->tenant ? other->ticket < next->ticket
                                          : other->tenant->last_turn < next->tenant->last_turn)
            next = other;
    leave_line(next);
    connection_touch(next);
    next->tenant->last_turn = ++budget->tickets;
    budget->turn = next;
    budget->turn_ends = now + TIME_TO_SEND;
}

/* A call that is at work ends by itself, and no sooner for being hung up on. */
static bool closing_frees_memory(const Connection *connection) {
    return connection->source && connection->held > 0 &&
           (!connection->message || connection->hook || connection->out.size > 0);
}

/* The largest connection of the user who holds most, or NULL if none has to go. */
static Connection *choose_victim(const Server *server, Usec now) {
    size_t held = server->budget.held;
    Connection *largest = NULL;

    LIST_FOR_EACH(Connection, other, &server->connections, in_server) {
        if (other->out.size > 0 && now - other->sent_at < TIME_TO_READ && server->budget.held <= BURST_MAX)
            held -= other->held;
        else if (closing_frees_memory(other) &&
                 (!largest ||
                  (other->tenant == largest->tenant ? other->held > largest->held
                                                    : other->tenant->held > largest->tenant->held)))
            largest = other;
    }
    return held > HELD_MAX ? largest : NULL;
}

Usec budget_enforce(Server *server, Usec now) {
    Budget *budget = &server->budget;
    Connection *victim = budget->held > HELD_MAX ? choose_victim(server, now) : NULL;

    if (victim && log_limit_allows(&server->log_limit, "connections"))
        log_warning(
            "clients leave too much unread or unfinished; closing the connection of process %d of user %u",
            victim->call.peer.pid, victim->tenant->user);
    if (victim)
        connection_shed(victim);

    /* While much is held, a call that has begun keeps its turn, so that a slow disk lets no more in. */
    if (budget->turn && (budget->turn->message ? budget->held <= CROWDED : now >= budget->turn_ends))
        budget->turn = NULL;
    if (!budget->turn && budget->line.size > 0)
        give_turn(budget, now);
    return victim ? now : budget->held > HELD_MAX || budget->line.size > 0 ? now + TIME_TO_SEND : NEVER;
}
