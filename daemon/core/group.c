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

static int compare_members(const TreeNode *a, const TreeNode *b) {
    return COMPARE(container_of(a, Member, in_group)->job.id, container_of(b, Member, in_group)->job.id);
}

Group *user_queue_group(UserQueue *user_queue, const char *name) {
    if (!name)
        return nullptr;

    Group *group =
        container_of_or_null(tree_from(&user_queue->groups, &(Group){.name = name}.by_name), Group, by_name);
    if (group && streq(group->name, name))
        return group_ref(group);
    group = NEW(Group);
    *group = (Group){.user_queue = user_queue,
                     .references = 1,
                     .name = xstrdup(name),
                     .members.compare = compare_members,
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
    free((char *)unused->name);
    free(unused);
}

Job *group_new_job(Group *group, Job job) {
    if (!group)
        return memcpy(NEW(Job), &job, sizeof job);

    Member *member = NEW(Member);
    *member = (Member){job, group_ref(group)};
    member->job.is_member = true;
    group_add_member(&member->job);
    return &member->job;
}

void group_move_job(Job *job) {
    if (!job->is_member)
        return;

    Member *member = container_of(job, Member, job);
    Group *former = member->group;
    member->group = user_queue_group(job->subqueue->user_queue, former->name);
    group_unref(&former);
}

void group_release_job(Job *job) {
    if (job->is_member)
        group_unref(&container_of(job, Member, job)->group);
}

void group_add_member(Job *job) {
    if (job_group(job))
        tree_insert(&job_group(job)->members, &container_of(job, Member, job)->in_group);
}

void group_remove_member(Job *job) {
    if (job_group(job))
        tree_remove(&job_group(job)->members, &container_of(job, Member, job)->in_group);
}

bool group_is_ordered(const Group *group) {
    return group->user_queue->pool->limits.group_limit == 1;
}

Job *group_next(const Group *group, const Job *after) {
    if (!group_is_ordered(group))
        return container_of_or_null(after ? tree_after(&group->queued, &after->in_subqueue)
                                          : tree_first(&group->queued),
                                    Job, in_subqueue);

    const TreeNode *node = tree_after(&group->members, &(Member){.job.id = after ? after->id : 0}.in_group);
    return node ? &container_of(node, Member, in_group)->job : nullptr;
}

JobId group_held_up_by(const Group *group) {
    const Attempt *oldest = LIST_FIRST(&group->attempts, Attempt, in_group);

    if (oldest && (int64_t)group->attempts.size >= group->user_queue->pool->limits.group_limit)
        return oldest->job->id;

    const Job *first = group_is_ordered(group) ? group_next(group, nullptr) : nullptr;
    return first && first->location != IN_QUEUE ? first->id : 0;
}

bool group_has_room(const Group *group) {
    return !group || (group_is_ordered(group) ? group->members.size == 0 : !group_held_up_by(group));
}
