/* A group is those jobs of one user in one pool that were given the same --group, such as a customer's.
 *
 * A group keeps its queued jobs to itself, and offers only the next one to that job's subqueue. There the
 * groups take turns, and the jobs that have no group count as one more. While a group is at group_limit it
 * offers nothing, so dispatch costs the same however many groups there are, and however many are held up. */
#pragma once

#include "base/idset.h"
#include "core/queue.h"

struct Group {
    TreeNode by_name; /* in its user queue */
    UserQueue *user_queue;
    int64_t references; /* one for each unfinished job, and for each submitter */
    const char *name;

    Tree queued;   /* in the order in which they will start */
    IdSet waiting; /* at gates */
    List attempts;

    Job *offer;           /* or NULL */
    int64_t turn;         /* its place in the order of the groups, while it has an offer */
    TreeNode in_subqueue; /* of the offer */
};

/* Finds the group or makes it, and returns a reference. Returns NULL if `name` is NULL. */
Group *user_queue_group(UserQueue *user_queue, const char *name);
Group *group_ref(Group *group); /* both take NULL too */
void group_unref(Group **group);

/* The job that keeps the group from starting another, or 0. It is one that runs, or with a group_limit of 1
 * an earlier one that is waiting. */
JobId group_held_up_by(const Group *group);

static inline Job *group_first(const Group *group) {
    return container_of_or_null(tree_first(&group->queued), Job, in_subqueue);
}

/* For the rest of the core. */
int group_compare_names(const TreeNode *a, const TreeNode *b);
int group_compare_turns(const TreeNode *a, const TreeNode *b);

/* Whether a job that joined the group now could start ahead of nobody. The group may be NULL. */
bool group_has_room(const Group *group);
