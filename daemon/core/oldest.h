/* Finds the job that has been queued longest, and the one that drop_oldest drops.
 *
 * There may be very many groups, so they are kept in the order of both answers. A group leaves that order
 * when its queue changes, and comes back only at the next question, so dispatch does not pay for it. */
#pragma once

#include "core/queue.h"

/* A group's place in those orders. It has one while it has queued jobs and is not in `unranked`. */
typedef struct Ranking {
    enum {
        RANKING_NONE,
        RANKING_DUE,
        RANKING_DONE
    } state;
    ListNode in_unranked;
    TreeNode by_age, by_want;
    Usec oldest;
    Job *least_wanted;
} Ranking;

/* When the job that has been queued longest came, or NEVER. */
Usec queue_oldest(const Queue *queue);

/* The oldest of the user queue's lowest-priority jobs, or NULL. */
Job *user_queue_least_wanted(UserQueue *user_queue);

/* For the rest of the core. The last is called whenever a job has entered or left `group->queued`. */
int ranking_compare_ages(const TreeNode *a, const TreeNode *b);
int ranking_compare_wants(const TreeNode *a, const TreeNode *b);
void group_unrank(Group *group);
