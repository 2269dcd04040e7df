/* Decides whose job starts next, so that one user's backlog cannot keep the others out. A free worker or
 * slot goes to the user who holds fewest, and among those to the one who was served longest ago. Priority
 * orders only a user's own jobs. */
#pragma once

#include "core/model.h"

/* The lower key goes first. `holds` counts the user's workers or slots; `served` is the number of the
 * start that last gave the user one. */
typedef struct FairShareKey {
    int64_t holds, served;
} FairShareKey;

typedef struct Turn {
    Job *job;
    Admission *admission; /* if the job is only a stand-in for one that waits to be admitted */
    FairShareKey fair_share;
    JobId first_of_user; /* breaks ties between users: the id of this user's first job in turn */
} Turn;

/* The key counts the user's slots of the resources that the job needs. If it needs none, the key counts
 * the user's running jobs in the pool. */
FairShareKey subqueue_fair_share(const Subqueue *subqueue);
int fair_share_compare(FairShareKey a, FairShareKey b);

void turns_sort(Turn *turns, size_t count);
