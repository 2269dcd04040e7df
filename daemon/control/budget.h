/* Bounding the memory that connections hold: calls, whole or in part, and replies that have not been read.
 *
 * When they hold much, large calls take turns to be received and stored, and so wait in their senders'
 * memory. A connection is closed only if that is not enough, as when clients stall. */
#pragma once

#include "base/list.h"
#include "base/units.h"

typedef struct Server Server;
typedef struct Connection Connection;

typedef struct Budget {
    size_t held;
    List line; /* of the connections that wait for a turn */
    int64_t tickets;
    Connection *turn; /* or NULL */
    Usec turn_ends;   /* unless its call has begun */
} Budget;

void budget_account(Connection *connection);

/* How much of that it may receive now. */
size_t budget_read_size(const Connection *connection, size_t wanted);

/* Whether it may go on with its next call. If not, it is touched when it may. */
bool budget_allows(Connection *connection);

/* Its call has ended, or waits for something that may take long. */
void budget_end_turn(Connection *connection);

void budget_forget(Connection *connection);

/* Returns when to call again. */
Usec budget_enforce(Server *server, Usec now);
