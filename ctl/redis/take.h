/* Entries that were taken together. In the daemon they are a batch whose key is the take's name. */
#pragma once

#include "redis/feeder.h"

typedef enum TakeStage {
    TAKE_OPENING,
    TAKE_ADDING,
    TAKE_FOLLOWING,
} TakeStage;

typedef struct Take {
    ListNode node;
    char *name;
    char **ids; /* by position; NULL once an entry is dealt with */
    int64_t size, unanswered;
    Usec taken_at, offered_at;
    bool is_suspect;
    bool can_be_left; /* on record, by a feeder that is stopping */

    Client client;
    TakeStage stage;
    json_t *items; /* for AddItems */
    int64_t batch;
} Take;

/* `entries` is as feeder.lua returns them. */
void take_begin(Feeder *feeder, const char *name, const redisReply *entries, bool is_suspect);

/* Of a take that is on record, and that this feeder does not know. */
void take_resume(Feeder *feeder, const char *name, const char *ids, bool is_suspect);

/* For when its connection is readable. This may free it. */
void take_advance(Feeder *feeder, Take *take);

/* Withdraws the jobs that have had no attempt, whose entries then go back. The others stay, because only this
 * daemon knows their count of attempts and their back-off. */
void take_offer_back(Feeder *feeder, Take *take);

/* Whether each job that it has not heard the end of has been tried, and is not running now. */
bool take_awaits_only_retries(Feeder *feeder, const Take *take);

/* Stops the jobs whose entries were cancelled or taken over. `held` has the ids of the others. */
void take_cancel_lost(Feeder *feeder, Take *take, const redisReply *held);

void take_free(Feeder *feeder, Take *take);
