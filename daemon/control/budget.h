/* Limits the memory that connections hold, by delaying large messages instead of failing them.
 *
 * Each user has a budget for calls and one for replies. When the budget for calls is used up, large calls are
 * not read, so their data stays with the clients. When the budget for replies is used up, large replies are
 * not built. Small messages always pass, and those of up to 1 MiB pass until twice the budget is in use. A
 * connection that is held back waits in a queue for its turn.
 *
 * Once a user's budget is used up, each of that user's running jobs gets a small budget of its own, because
 * the calls that hold the user's budget may be waiting for that job to end. */
#pragma once

#include <sys/types.h>

#include "base/list.h"
#include "base/units.h"

/* Calls and replies up to this size always pass. The limit on the number of connections is enough to bound
 * their memory. */
constexpr size_t USUAL_MESSAGE_SIZE = 64 * KIB;

typedef struct Server Server;
typedef struct Connection Connection;

/* Single replies and streamed replies have separate limits, because a client often leaves a stream unread
 * while it makes another call to fetch something that the stream mentioned. */
typedef enum ReplyKind {
    REPLY_SINGLE,
    REPLY_STREAM,
    REPLY_KIND_COUNT,
} ReplyKind;

/* The memory that a connection or a budget holds, in bytes. The first USUAL_MESSAGE_SIZE bytes of each
 * buffer, call or session are not counted. */
typedef struct MemoryUse {
    size_t calls, sessions, replies[REPLY_KIND_COUNT];
    size_t call_prefixes; /* the part of `calls` that is the first MiB of a call that is still arriving */
} MemoryUse;

/* The connections that wait to send a large call, or to be sent a large reply. */
typedef struct WaitQueue {
    List waiting;
    Connection *turn; /* the connection that may go ahead now, or NULL */
} WaitQueue;

typedef struct Budget {
    ListNode in_server;
    uid_t user;
    int64_t job; /* the job that the budget is for, or 0 if it is the user's own */
    size_t connections;
    MemoryUse held;
    WaitQueue call_queue, reply_queues[REPLY_KIND_COUNT];
    Usec send_until; /* after this time, the turn in `call_queue` may go to another connection */
    bool changed;    /* whether anything has changed since `call_queue` was last examined */
} Budget;

void budget_join(Connection *connection);
void budget_leave(Connection *connection);

/* Measures the memory that the connection holds now, and updates its budget. */
void budget_account(Connection *connection);

/* Returns how many of `wanted` bytes may be read from the connection now. */
size_t budget_read_size(const Connection *connection, size_t wanted);

/* Call this when the connection needs more input. If the budget allows none, the connection joins a wait
 * queue, and is marked pending when its turn comes. */
void budget_ask_to_read(Connection *connection);

/* Returns whether a reply of `size` bytes may be built now. If not, the connection joins a wait queue, and is
 * marked pending when its turn comes. */
bool budget_ask_to_reply(Connection *connection, size_t size);

/* Gives up the connection's turn, or its place in a wait queue. Call this once its call has been received or
 * its reply has been built. */
void budget_end_turn(Connection *connection);

/* Gives turns to waiting connections. Returns the time at which to call it again, or NEVER. */
Usec budgets_advance(Server *server, Usec now);

/* Returns how many of the user's connections wait in a queue in which no connection has the turn. */
size_t budgets_count_waiting(const Server *server, uid_t user);
