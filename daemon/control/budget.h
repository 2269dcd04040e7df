/* Bounding the memory that connections hold, without harming any of them.
 *
 * Each user has a budget for calls and one for replies. When the first is used up, large calls are not read,
 * and so wait in their senders. When the second is, large replies are not made. Ordinary calls always pass,
 * and modest ones pass until twice the budget is in use.
 *
 * A running job gets a small budget of its own once its user's is used up, because the calls that use that up
 * may be waiting for the job to end. */
#pragma once

#include <sys/types.h>

#include "base/list.h"
#include "base/units.h"

/* Calls and replies up to this size always pass. The limit on connections is enough to bound them. */
#define USUAL_MESSAGE_SIZE ((size_t)64 * KIB)

typedef struct Server Server;
typedef struct Connection Connection;

/* A client often leaves a stream unread while it fetches what a page spoke of, so each kind has its own
 * limit. */
typedef enum ReplyKind {
    REPLY_SINGLE,
    REPLY_STREAM,
    REPLY_KIND_COUNT,
} ReplyKind;

/* In bytes, beyond what is usual for a connection. */
typedef struct Holdings {
    size_t calls, sessions, replies[REPLY_KIND_COUNT];
    size_t beginnings; /* the part of `calls` that is the start of a call which is still arriving */
} Holdings;

/* Connections that wait, and the one that may go on. */
typedef struct Line {
    List waiting;
    Connection *turn; /* or NULL */
} Line;

typedef struct Budget {
    ListNode in_server;
    uid_t user;
    int64_t job; /* or 0 */
    size_t connections;
    Holdings held;
    Line to_send, to_receive[REPLY_KIND_COUNT];
    Usec send_until; /* after this, a slow sender's turn can go to another */
    bool changed;    /* since its lines were last looked at */
} Budget;

void budget_join(Connection *connection);
void budget_leave(Connection *connection);
void budget_account(Connection *connection);

/* How much of `wanted` the connection may receive now. */
size_t budget_read_size(const Connection *connection, size_t wanted);

/* For when it needs more input. If it may not have any, it waits in line and is touched when it may. */
void budget_ask_to_read(Connection *connection);

/* Whether it may make a reply of that size now. If not, it waits in line and is touched when it may. */
bool budget_ask_to_reply(Connection *connection, size_t size);

/* Its call has been received, or its reply has been made. */
void budget_end_turn(Connection *connection);

/* Gives out turns. Returns when to call again. */
Usec budgets_advance(Server *server, Usec now);

/* How many of the user's connections wait in a line that is not moving. */
size_t budgets_count_waiting(const Server *server, uid_t user);
