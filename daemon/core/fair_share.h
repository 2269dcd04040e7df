/* Whose turn it is. A free worker or slot goes to the user who holds fewest, and among those to the one who
 * was served longest ago. Priority orders only a user's own jobs. */
#pragma once

#include "core/model.h"

/* Less is sooner. */
typedef struct FairShareKey {
    int64_t holds, served;
} FairShareKey;

typedef struct Turn {
    Job *job;
    Admission *admission; /* if the job is only a stand-in for one that waits to be admitted */
    FairShareKey fair_share;
    JobId first_of_user; /* between users who stand alike, the one who came first goes first */
} Turn;

/* For a job that needs resources their slots count, and for any other the pool's workers. */
FairShareKey subqueue_fair_share(const Subqueue *subqueue);
int fair_share_compare(FairShareKey a, FairShareKey b);

void turns_sort(Turn *turns, size_t count);
