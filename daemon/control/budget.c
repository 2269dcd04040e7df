#include "control/budget.h"

#include "control/connection.h"

/* A turn is given only below the limit, so one call or reply more than this is the most that is held. */
static const size_t USER_LIMIT = 3 * CALL_SIZE_MAX, JOB_LIMIT = CALL_SIZE_MAX;

static const size_t MODEST_SIZE = MIB;

/* Ten times what the largest call needs. */
static const Usec TIME_TO_SEND = 250 * MSEC;

static size_t limit_of(const Budget *budget) {
    return budget->job ? JOB_LIMIT : USER_LIMIT;
}

static size_t beyond_the_usual(size_t size) {
    return size - MIN(size, USUAL_MESSAGE_SIZE);
}

static ReplyKind reply_kind(const Connection *connection) {
    return connection->call.more ? REPLY_STREAM : REPLY_SINGLE;
}

static void set_held(Connection *connection, Holdings held) {
    Budget *budget = connection->budget;

    budget->changed |= memcmp(&held, &connection->held, sizeof held) != 0;
    budget->held.calls += held.calls - connection->held.calls;
    budget->held.beginnings += held.beginnings - connection->held.beginnings;
    budget->held.sessions += held.sessions - connection->held.sessions;
    for (ReplyKind kind = 0; kind < REPLY_KIND_COUNT; kind++)
        budget->held.replies[kind] += held.replies[kind] - connection->held.replies[kind];
    connection->held = held;
}

void budget_account(Connection *connection) {
    Holdings held = {beyond_the_usual(connection->in.bytes.size) + beyond_the_usual(connection->message_size),
                     beyond_the_usual(connection->call.session_size)};

    held.beginnings = beyond_the_usual(MIN(connection->in.bytes.size, MODEST_SIZE));
    held.replies[reply_kind(connection)] = beyond_the_usual(connection->out.size);
    set_held(connection, held);
}

static void join(Connection *connection, int64_t job) {
    List *budgets = &connection->server->budgets;
    uid_t user = connection->call.peer.identity.uid;
    Budget *budget = NULL;

    LIST_FOR_EACH(Budget, other, budgets, in_server)
        budget = other->user == user && other->job == job ? other : budget;
    if (!budget) {
        budget = NEW(Budget);
        *budget = (Budget){.user = user, .job = job};
        list_append(budgets, &budget->in_server);
    }
    budget->connections++;
    connection->budget = budget;
    budget_account(connection);
}

void budget_join(Connection *connection) {
    join(connection, 0);
}

static void leave_line(Connection *connection) {
    Line *line = TAKE(connection->line);

    if (line)
        list_remove(&line->waiting, &connection->in_line);
}

static void end_turn_in(Line *line, const Connection *connection) {
    if (line->turn != connection)
        return;
    line->turn = NULL;
    connection->budget->changed = true;
}

void budget_end_turn(Connection *connection) {
    leave_line(connection);
    end_turn_in(&connection->budget->to_send, connection);
    end_turn_in(&connection->budget->to_receive[reply_kind(connection)], connection);
}

void budget_leave(Connection *connection) {
    Budget *budget = connection->budget;

    set_held(connection, (Holdings){0});
    budget_end_turn(connection);
    if (--budget->connections > 0)
        return;
    list_remove(&connection->server->budgets, &budget->in_server);
    free(budget);
}

/* Finding the job takes a walk through /proc, so it is left until it matters. Returns whether there is one.
 */
static bool move_to_jobs_budget(Connection *connection) {
    int64_t job = connection->budget->job ? 0 : connection->server->job_of(&connection->call);

    if (job) {
        budget_leave(connection);
        join(connection, job);
    }
    return job;
}

static void wait_in(Line *line, Connection *connection) {
    list_append(&line->waiting, &connection->in_line);
    connection->line = line;
    connection->budget->changed = true;
}

/* A session ends only once its calls have been read, so those do not wait for the memory of sessions. */
static size_t held_against(const Connection *connection) {
    const Holdings *held = &connection->budget->held;

    return held->calls + (connection->call.session ? 0 : held->sessions);
}

/* While little is held, all may send at once. */
size_t budget_read_size(const Connection *connection, size_t wanted) {
    const Budget *budget = connection->budget;
    bool take_turns = held_against(connection) > limit_of(budget) / 3 || budget->to_send.waiting.size > 0;

    if (!take_turns || budget->to_send.turn == connection || !connection->source)
        return wanted;

    bool has_reserve =
        held_against(connection) < 2 * limit_of(budget) && budget->held.beginnings < limit_of(budget) / 3;
    size_t allowed = has_reserve ? MODEST_SIZE : USUAL_MESSAGE_SIZE;
    return MIN(allowed - MIN(inbox_unread(&connection->in), allowed), wanted);
}

void budget_ask_to_read(Connection *connection) {
    if (connection->line || budget_read_size(connection, 1) > 0)
        return;
    if (move_to_jobs_budget(connection))
        budget_ask_to_read(connection);
    else
        wait_in(&connection->budget->to_send, connection);
}

bool budget_ask_to_reply(Connection *connection, size_t size) {
    Budget *budget = connection->budget;
    ReplyKind kind = reply_kind(connection);
    Line *line = &budget->to_receive[kind];

    if (size <= USUAL_MESSAGE_SIZE || line->turn == connection || !connection->source ||
        (size <= MODEST_SIZE && budget->held.replies[kind] < 2 * limit_of(budget)) ||
        (budget->held.replies[kind] < limit_of(budget) && line->waiting.size == 0))
        return true;
    if (move_to_jobs_budget(connection))
        return budget_ask_to_reply(connection, size);
    wait_in(line, connection);
    return false;
}

static void give_turn(Line *line, Connection *connection) {
    leave_line(connection);
    line->turn = connection;
    connection_touch(connection);
}

/* A slow sender keeps its turn unless another can have it, so some call can always be finished. */
static void give_turn_to_send(Budget *budget, Usec now) {
    LIST_FOR_EACH(Connection, next, &budget->to_send.waiting, in_line)
        if (held_against(next) - budget->held.beginnings - (next->held.calls - next->held.beginnings) <
            limit_of(budget)) {
            give_turn(&budget->to_send, next);
            budget->send_until = now + TIME_TO_SEND;
            return;
        }
}

static Usec advance(Budget *budget, Usec now) {
    for (ReplyKind kind = 0; kind < REPLY_KIND_COUNT; kind++) {
        Line *line = &budget->to_receive[kind];
        if (line->waiting.size > 0 && !line->turn && budget->held.replies[kind] < limit_of(budget))
            give_turn(line, LIST_FIRST(&line->waiting, Connection, in_line));
    }
    if ((!budget->to_send.turn || now >= budget->send_until) && TAKE(budget->changed))
        give_turn_to_send(budget, now);
    budget->changed |= budget->to_send.turn && now < budget->send_until;
    return budget->changed && budget->to_send.waiting.size > 0 ? budget->send_until : NEVER;
}

Usec budgets_advance(Server *server, Usec now) {
    Usec next = NEVER;

    LIST_FOR_EACH(Budget, budget, &server->budgets, in_server) {
        Usec due = advance(budget, now);
        next = MIN(next, due);
    }
    return next;
}

static size_t count_stalled(const Line *line) {
    return line->turn ? 0 : line->waiting.size;
}

size_t budgets_count_waiting(const Server *server, uid_t user) {
    size_t count = 0;

    LIST_FOR_EACH(Budget, budget, &server->budgets, in_server)
        if (budget->user == user)
            count += count_stalled(&budget->to_send) + count_stalled(&budget->to_receive[REPLY_SINGLE]) +
                     count_stalled(&budget->to_receive[REPLY_STREAM]);
    return count;
}
