/* Adds up the memory that each budget's connections hold, and makes large calls and replies take turns when a
 * budget runs low. */
#include "control/budget.h"

#include "control/connection.h"

/* A turn is given only while a budget is below its limit, so turns can exceed the limit by at most one call
 * or reply. */
constexpr size_t USER_LIMIT = 3 * CALL_SIZE_MAX;
constexpr size_t JOB_LIMIT = CALL_SIZE_MAX;

/* Calls and replies up to this size need no turn until twice the limit is in use. Such calls also need a turn
 * once the call prefixes fill a third of the limit. */
constexpr size_t MEDIUM_MESSAGE_SIZE = MIB;

/* How long a client may keep its turn to send while others wait: ten times what the largest call needs. */
constexpr Usec TIME_TO_SEND = 250 * MSEC;

static size_t limit_of(const Budget *budget) {
    return budget->job ? JOB_LIMIT : USER_LIMIT;
}

static size_t excess_size(size_t size) {
    return size - MIN(size, USUAL_MESSAGE_SIZE);
}

static ReplyKind reply_kind(const Connection *connection) {
    return connection->call.more ? REPLY_STREAM : REPLY_SINGLE;
}

static void set_held(Connection *connection, MemoryUse held) {
    Budget *budget = connection->budget;

    budget->changed |= memcmp(&held, &connection->held, sizeof held) != 0;
    budget->held.calls += held.calls - connection->held.calls;
    budget->held.call_prefixes += held.call_prefixes - connection->held.call_prefixes;
    budget->held.sessions += held.sessions - connection->held.sessions;
    for (ReplyKind kind = 0; kind < REPLY_KIND_COUNT; kind++)
        budget->held.replies[kind] += held.replies[kind] - connection->held.replies[kind];
    connection->held = held;
}

void budget_account(Connection *connection) {
    MemoryUse held = {excess_size(connection->in.bytes.size) + excess_size(connection->message_size),
                      excess_size(connection->call.session_size)};

    held.call_prefixes = excess_size(MIN(connection->in.bytes.size, MEDIUM_MESSAGE_SIZE));
    held.replies[reply_kind(connection)] = excess_size(connection->out.size);
    set_held(connection, held);
}

static void join(Connection *connection, int64_t job) {
    List *budgets = &connection->server->budgets;
    uid_t user = connection->call.peer.identity.uid;
    Budget *budget = nullptr;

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

static void leave_wait_queue(Connection *connection) {
    WaitQueue *queue = TAKE(connection->wait_queue);

    if (queue)
        list_remove(&queue->waiting, &connection->in_wait_queue);
}

static void end_turn_in(WaitQueue *queue, const Connection *connection) {
    if (queue->turn != connection)
        return;
    queue->turn = nullptr;
    connection->budget->changed = true;
}

void budget_end_turn(Connection *connection) {
    leave_wait_queue(connection);
    end_turn_in(&connection->budget->call_queue, connection);
    end_turn_in(&connection->budget->reply_queues[reply_kind(connection)], connection);
}

void budget_leave(Connection *connection) {
    Budget *budget = connection->budget;

    set_held(connection, (MemoryUse){});
    budget_end_turn(connection);
    if (--budget->connections > 0)
        return;
    list_remove(&connection->server->budgets, &budget->in_server);
    free(budget);
}

/* If the client is a process of a running job, moves the connection from its user's budget to that job's.
 * Returns whether it moved. Finding the job takes a walk through /proc, so this is put off until the
 * connection would otherwise have to wait. */
static bool move_to_jobs_budget(Connection *connection) {
    int64_t job = connection->budget->job ? 0 : connection->server->job_of(&connection->call);

    if (job) {
        budget_leave(connection);
        join(connection, job);
    }
    return job;
}

static void wait_in(WaitQueue *queue, Connection *connection) {
    list_append(&queue->waiting, &connection->in_wait_queue);
    connection->wait_queue = queue;
    connection->budget->changed = true;
}

/* Returns the memory that counts when deciding whether to read from this connection. If the connection has a
 * session, the memory of sessions is left out: a session can end, and free its memory, only after its calls
 * have been read. */
static size_t memory_counted_for_reads(const Connection *connection) {
    const MemoryUse *held = &connection->budget->held;

    return held->calls + (connection->call.session ? 0 : held->sessions);
}

/* While at most a third of the limit is in use and nobody waits, all clients may send at once. After that, a
 * client that does not have the turn may send only the first part of a call. */
size_t budget_read_size(const Connection *connection, size_t wanted) {
    const Budget *budget = connection->budget;
    bool take_turns =
        memory_counted_for_reads(connection) > limit_of(budget) / 3 || budget->call_queue.waiting.size > 0;

    if (!take_turns || budget->call_queue.turn == connection || !connection->source)
        return wanted;

    bool has_reserve = memory_counted_for_reads(connection) < 2 * limit_of(budget) &&
                       budget->held.call_prefixes < limit_of(budget) / 3;
    size_t allowed = has_reserve ? MEDIUM_MESSAGE_SIZE : USUAL_MESSAGE_SIZE;
    return MIN(allowed - MIN(inbox_unread(&connection->in), allowed), wanted);
}

void budget_ask_to_read(Connection *connection) {
    if (connection->wait_queue || budget_read_size(connection, 1) > 0)
        return;
    if (move_to_jobs_budget(connection))
        budget_ask_to_read(connection);
    else
        wait_in(&connection->budget->call_queue, connection);
}

bool budget_ask_to_reply(Connection *connection, size_t size) {
    Budget *budget = connection->budget;
    ReplyKind kind = reply_kind(connection);
    WaitQueue *queue = &budget->reply_queues[kind];

    if (size <= USUAL_MESSAGE_SIZE || queue->turn == connection || !connection->source ||
        (size <= MEDIUM_MESSAGE_SIZE && budget->held.replies[kind] < 2 * limit_of(budget)) ||
        (budget->held.replies[kind] < limit_of(budget) && queue->waiting.size == 0))
        return true;
    if (move_to_jobs_budget(connection))
        return budget_ask_to_reply(connection, size);
    wait_in(queue, connection);
    return false;
}

static void give_turn(WaitQueue *queue, Connection *connection) {
    leave_wait_queue(connection);
    queue->turn = connection;
    connection_mark_pending(connection);
}

/* What the other connections hold, less the reserve that they may fill without a turn. */
static size_t memory_of_others(const Connection *connection) {
    const Budget *budget = connection->budget;
    size_t prefixes = budget->held.call_prefixes - connection->held.call_prefixes;

    return memory_counted_for_reads(connection) - connection->held.calls -
           MIN(prefixes, limit_of(budget) / 3 + MEDIUM_MESSAGE_SIZE);
}

/* Gives the turn to the first waiting connection that the budget has room for. If there is none, a slow
 * sender keeps its turn, so that some call can always be finished. */
static void give_turn_to_send(Budget *budget, Usec now) {
    LIST_FOR_EACH(Connection, next, &budget->call_queue.waiting, in_wait_queue)
        if (memory_of_others(next) < limit_of(budget)) {
            give_turn(&budget->call_queue, next);
            budget->send_until = now + TIME_TO_SEND;
            return;
        }
}

static Usec advance(Budget *budget, Usec now) {
    for (ReplyKind kind = 0; kind < REPLY_KIND_COUNT; kind++) {
        WaitQueue *queue = &budget->reply_queues[kind];
        if (queue->waiting.size > 0 && !queue->turn && budget->held.replies[kind] < limit_of(budget))
            give_turn(queue, LIST_FIRST(&queue->waiting, Connection, in_wait_queue));
    }
    if ((!budget->call_queue.turn || now >= budget->send_until) && TAKE(budget->changed))
        give_turn_to_send(budget, now);
    budget->changed |= budget->call_queue.turn && now < budget->send_until;
    return budget->changed && budget->call_queue.waiting.size > 0 ? budget->send_until : NEVER;
}

Usec budgets_advance(Server *server, Usec now) {
    Usec next = NEVER;

    LIST_FOR_EACH(Budget, budget, &server->budgets, in_server) {
        Usec due = advance(budget, now);
        next = MIN(next, due);
    }
    return next;
}

static size_t count_stalled(const WaitQueue *queue) {
    return queue->turn ? 0 : queue->waiting.size;
}

size_t budgets_count_waiting(const Server *server, uid_t user) {
    size_t count = 0;

    LIST_FOR_EACH(Budget, budget, &server->budgets, in_server)
        if (budget->user == user)
            count += count_stalled(&budget->call_queue) + count_stalled(&budget->reply_queues[REPLY_SINGLE]) +
                     count_stalled(&budget->reply_queues[REPLY_STREAM]);
    return count;
}
