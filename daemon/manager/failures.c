/* Keeps the failures of one user and pool within a minute as one set of ids. */
#include "manager/failures.h"

#include "base/clock.h"

/* So that taking an id out of a set is quick. */
constexpr size_t RANGES_MAX = 1024;

typedef struct FailureGroup {
    ListNode node;
    uid_t owner;
    const Pool *pool;
    Usec since;
    IdSet jobs;
} FailureGroup;

static FailureGroup *group_before(const Failures *failures, const FailureGroup *group) {
    return container_of_or_null(group ? group->node.previous : failures->groups.last, FailureGroup, node);
}

static void group_free(Failures *failures, FailureGroup *group) {
    list_remove(&failures->groups, &group->node);
    idset_free(&group->jobs);
    free(group);
}

static bool has_expired(const FailureGroup *group, Usec now) {
    return now - group->since > FAILURES_KEPT;
}

static FailureGroup *open_group(const Failures *failures, uid_t owner, const Pool *pool, Usec time) {
    for (FailureGroup *group = nullptr;
         (group = group_before(failures, group)) && llabs(time - group->since) < MINUTE;)
        if (group->owner == owner && group->pool == pool)
            return group->jobs.range_count < RANGES_MAX ? group : nullptr;
    return nullptr;
}

void failures_add(Failures *failures, uid_t owner, const Pool *pool, IdRange jobs, Usec time) {
    FailureGroup *group = open_group(failures, owner, pool, time);

    if (!group) {
        group = NEW(FailureGroup);
        *group = (FailureGroup){.owner = owner, .pool = pool, .since = time};
        list_append(&failures->groups, &group->node);
    }
    idset_add_range(&group->jobs, jobs);
    for (FailureGroup *oldest;
         (oldest = LIST_FIRST(&failures->groups, FailureGroup, node)) && has_expired(oldest, time);)
        group_free(failures, oldest);
}

void failures_forget(Failures *failures, const IdSet *jobs, IdRange within) {
    LIST_FOR_EACH(FailureGroup, group, &failures->groups, node) {
        for (JobId id = within.first; (id = idset_from(&group->jobs, id)) && id <= within.last; id++)
            if (idset_contains(jobs, id))
                idset_remove(&group->jobs, id);
        if (group->jobs.size == 0)
            group_free(failures, group);
    }
}

void failures_clear(Failures *failures) {
    LIST_FOR_EACH(FailureGroup, group, &failures->groups, node)
        group_free(failures, group);
}

static void add_latest(IdSet *latest, const IdSet *jobs, int named_max) {
    for (size_t i = jobs->range_count; i > 0 && latest->size < named_max; i--) {
        IdRange range = jobs->ranges[i - 1];
        idset_add_range(latest,
                        (IdRange){MAX(range.first, range.last + 1 - (named_max - latest->size)), range.last});
    }
}

FailureSummary failures_summarize(const Failures *failures, uid_t user, bool of_all, const Pool *pool,
                                  int named_max) {
    FailureSummary summary = {};
    Usec now = wall_now();

    for (const FailureGroup *group = nullptr; (group = group_before(failures, group));) {
        if (has_expired(group, now) || (!of_all && group->owner != user) || (pool && group->pool != pool))
            continue;
        summary.count += group->jobs.size;
        summary.has_others |= group->owner != user;
        add_latest(&summary.latest, &group->jobs, named_max);
    }
    return summary;
}
