/* Copying the write-ahead log into the database, between commits.
 *
 * SQLite's automatic checkpoints stop at the pages that a reader still needs, and then do not flush what
 * they copied. If the flush of a later checkpoint failed, those pages would be lost. Our checkpoints wait
 * for the reader's turn to end, so each one is either complete and flushed, or is repeated from its start.
 *
 * Only the writer thread uses the fields of Checkpoints, except for `turnstile` and the atomics. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "store/reserve.h"

typedef struct Checkpoints {
    int log_pages;
    int failed_at; /* `log_pages` when the last checkpoint failed, or 0 if it succeeded */
    bool failure_logged;
    /* The writer holds this during a checkpoint, which keeps the reader from starting another turn. */
    pthread_mutex_t turnstile;

    /* While a backup reads the database's file, checkpoints run only if the disk is short of room. The backup
     * can tell from `begun` that one has. */
    atomic_bool postponed;
    _Atomic int64_t begun;
} Checkpoints;

void checkpoints_take_over(Checkpoints *checkpoints, Database *db);

bool checkpoint_is_due(const Checkpoints *checkpoints, const Reserve *reserve);

/* After a checkpoint, the next commit reuses the log from its start. A failure is logged, and loses no
 * data. Returns SQLite's result. */
int checkpoint_run(Checkpoints *checkpoints, Database *db);
void checkpoint_unless_postponed(Checkpoints *checkpoints, Database *db);

/* Waits for a running checkpoint to end. The reader calls this before each turn. */
void checkpoint_give_way(Checkpoints *checkpoints);
