/* Copying the write-ahead log into the database, between commits.
 *
 * SQLite's automatic checkpoints stop at the pages that a reader still needs, and then do not flush what
 * they copied. If the flush of a later checkpoint failed, those pages would be lost. Our checkpoints wait
 * for the reader's turn to end, so each one is either complete and flushed, or is repeated from its start.
 *
 * Only the writer thread uses the fields of Checkpoints, except for `turnstile`. */
#pragma once

#include <pthread.h>

#include "store/database.h"

typedef struct Checkpoints {
    int log_pages;
    int failed_at; /* `log_pages` when the last checkpoint failed, or 0 if it succeeded */
    bool failure_logged;
    /* The writer holds this during a checkpoint, which keeps the reader from starting another turn. */
    pthread_mutex_t turnstile;
} Checkpoints;

void checkpoints_take_over(Checkpoints *checkpoints, Database *db);

/* `room` is the number of bytes by which the database can safely grow. */
bool checkpoint_is_due(const Checkpoints *checkpoints, int64_t room);

/* After a checkpoint, the next commit reuses the log from its start. A failure is logged, and loses no
 * data. */
void checkpoint_run(Checkpoints *checkpoints, Database *db);

/* Waits for a running checkpoint to end. The reader calls this before each turn. */
void checkpoint_give_way(Checkpoints *checkpoints);
