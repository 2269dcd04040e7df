/* Whose turn it is. A free worker or slot goes to the user who holds fewest, and among those to the one who
 * was served longest ago. Priority orders only a user's own jobs. */
#pragma once

#include "core/scheduler.h"

/* Less is sooner. */
typedef struct Standing {
    int64_t holds, served;
} Standing;

typedef struct Turn {
    Job *job;
    Admission *admission; /* if the job is only a stand-in for one that waits to be admitted */
    Standing standing;
    JobId first_of_user; /* between users who stand alike, the one who came first goes first */
} Turn;

/* For a job that needs resources their slots count, and for any other the pool's workers. */
Standing lane_standing(const Lane *lane);
int standing_compare(Standing a, Standing b);

void turns_sort(Turn *turns, size_t count);
