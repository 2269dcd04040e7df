/* Finds groups by name, and applies group_limit. core/queue.c moves their offers. */
#include "core/group.h"

#include "core/attempt.h"
#include "core/pool.h"

int group_compare_names(const TreeNode *a, const TreeNode *b) {
    return strcmp(container_of(a, Group, by_name)->name, container_of(b, Group, by_name)->name);
}

int group_compare_turns(const TreeNode *a, const TreeNode *b) {
    const Group *x = container_of(a, Group, in_subqueue), *y = container_of(b, Group, in_subqueue);

    return x->offer->priority != y->offer->priority ? COMPARE(y->offer->priority, x->offer->priority)
                                                    : COMPARE(x->turn, y->turn);
}

Group *user_queue_group(UserQueue *user_queue, const char *name) {
    if (!name)
        return NULL;

    Group *group =
        container_of_or_null(tree_from(&user_queue->groups, &(Group){.name = name}.by_name), Group, by_name);
    if (group && streq(group->name, name))
        return group_ref(group);
    group = NEW(Group);
    *group = (Group){.user_queue = user_queue,
                     .references = 1,
                     .name = xstrdup(name),
                     .queued.compare = job_compare_in_queue};
    tree_insert(&user_queue->groups, &group->by_name);
    return group;
}

Group *group_ref(Group *group) {
    if (group)
        group->references++;
    return group;
}

void group_unref(Group **group) {
    Group *unused = TAKE(*group);

    if (!unused || --unused->references > 0)
        return;
    tree_remove(&unused->user_queue->groups, &unused->by_name);
    idset_free(&unused->waiting);
    free((char *)unused->name);
    free(unused);
}

JobId group_held_up_by(const Group *group) {
    int64_t limit = group->user_queue->pool->limits.group_limit;
    const Attempt *oldest = LIST_FIRST(&group->attempts, Attempt, in_group);
    const Job *next = group_first(group);
    JobId waiting = limit == 1 ? idset_from(&group->waiting, 1) : 0;

    if (oldest && (int64_t)group->attempts.size >= limit)
        return oldest->job->id;
    return !next || waiting < next->id ? waiting : 0;
}

bool group_has_room(const Group *group) {
    return !group || (group->queued.size == 0 && !group_held_up_by(group));
}
