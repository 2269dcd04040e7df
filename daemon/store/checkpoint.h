/* Copying the writer's log into the database, between commits.
 *
 * SQLite's own checkpoints stop short of a reader, and then leave what they copied unflushed. If the flush of
 * a later one failed, those pages would be lost. These wait for the reader's turn to end, so each is whole
 * and flushed, or else is done again from its start. */
#pragma once

#include <pthread.h>

#include "store/database.h"

typedef struct Checkpoints {
    int log_pages;
    int failed_at; /* `log_pages` then, or 0 if the last one succeeded */
    bool has_complained;
    pthread_mutex_t turnstile; /* or the reader could take turn after turn */
} Checkpoints;

void checkpoints_take_over(Checkpoints *checkpoints, Database *db);

/* `room` is what the database can count on growing by. */
bool checkpoint_is_due(const Checkpoints *checkpoints, int64_t room);

/* The next commit uses the log from its start. A failure is logged, and loses nothing. */
void checkpoint_run(Checkpoints *checkpoints, Database *db);

/* For the reader, before each turn. */
void checkpoint_give_way(Checkpoints *checkpoints);
