/* A group is those jobs of one user in one pool that were given the same --group, such as a customer's.
 *
 * A group keeps its queued jobs to itself, and offers only the next one to that job's subqueue. There the
 * groups take turns, and the jobs that have no group count as one more. While a group is at group_limit it
 * offers nothing, so dispatch costs the same however many groups there are, and however many are held up. */
#pragma once

#include "core/oldest.h"

struct Group {
    TreeNode by_name; /* in its user queue */
    UserQueue *user_queue;
    int64_t references; /* one for each unfinished job, and for each submitter */
    const char *name;

    Tree members; /* its unfinished jobs by id, except those at a gate that follows a label */
    Tree queued;  /* by priority, and then by id */
    List attempts;

    Job *offer;           /* or NULL */
    int64_t turn;         /* its place in the order of the groups, while it has an offer */
    TreeNode in_subqueue; /* of the offer */

    Ranking ranking;
};

/* Finds the group or makes it, and returns a reference. Returns NULL if `name` is NULL. */
Group *user_queue_group(UserQueue *user_queue, const char *name);
Group *group_ref(Group *group); /* both take NULL too */
void group_unref(Group **group);

/* Whether its jobs run one after another by id. Priorities do not change that order, since a job may depend
 * on any earlier one. */
bool group_is_ordered(const Group *group);

/* The job that keeps the group from starting another, or 0. It is one that runs, or in an ordered group the
 * earliest, while that is waiting. */
JobId group_held_up_by(const Group *group);

/* The job that is to start after `after`, or first if that is NULL. `after` need not be a member. In an
 * ordered group the job may not be queued. */
Job *group_next(const Group *group, const Job *after);

/* For the rest of the core. */
int group_compare_names(const TreeNode *a, const TreeNode *b);
int group_compare_turns(const TreeNode *a, const TreeNode *b);

/* Allocates a copy of the job, as a member of `group` unless that is NULL. */
Job *group_new_job(Group *group, Job job);
void group_move_job(Job *job);    /* to the group of the same name in the job's user queue */
void group_release_job(Job *job); /* gives up its reference */
void group_add_member(Job *job);
void group_remove_member(Job *job); /* it keeps its reference */

/* Whether a job that joined the group could start at once, for all that group_limit says. The group may be
 * NULL. */
bool group_has_room(const Group *group);
