/* Estimates from the last run and the last commits how many starts are about to come. */
#include "manager/group_commit.h"

constexpr Usec HOLD_MAX = 2 * MSEC;
constexpr Usec SHORT_RUN_MAX = 10 * MSEC;
constexpr Usec RESULTS_HOLD = 10 * MSEC;

void group_commit_start_requested(GroupCommit *group) {
    group->starts++;
}

void group_commit_start_ahead_requested(GroupCommit *group, size_t workers, Usec now) {
    if (group->starts_ahead++ == 0)
        group->ahead_held_until = now + group->usual_run - group->commit_time;
    if (group->starts_ahead >= workers)
        group->ahead_held_until = now;
}

void group_commit_run_began(GroupCommit *group, CommandRun *run, Usec now) {
    if (group->sent)
        group->commit_time += (MIN(now - group->sent, HOLD_MAX) - group->commit_time) / 8;
    group->sent = 0;
    run->began = now;
    list_append(&group->runs, &run->node);
}

void group_commit_run_ended(GroupCommit *group, CommandRun *run, Usec ran) {
    group->last_run = ran;
    group->usual_run += (MIN(ran, SHORT_RUN_MAX) - group->usual_run) / 8;
    list_remove(&group->runs, &run->node);
}

void group_commit_result(GroupCommit *group, bool many_follow, Usec now) {
    if (!many_follow)
        group->results_held_until = 0;
    else if (!group->results_held_until)
        group->results_held_until = now + RESULTS_HOLD;
}

void group_commit_expect_result(GroupCommit *group, Usec until) {
    if (!group->results_held_until)
        group->results_held_until = until;
}

void group_commit_next_is_due(GroupCommit *group, bool is_stored, Usec now) {
    if (!is_stored)
        group->ahead_held_until = now;
    group_commit_expect_result(group, now + HOLD_MAX);
}

static size_t count_about_to_end(const GroupCommit *group, Usec now) {
    size_t count = 0;

    if (group->last_run > SHORT_RUN_MAX)
        return 0;
    for (const ListNode *node = group->runs.last;
         node && now - container_of(node, CommandRun, node)->began < 2 * group->last_run;
         node = node->previous)
        count++;
    return count;
}

/* Returns NEVER if the commit is to be sent now. */
static Usec hold_until(GroupCommit *group, Usec now) {
    if (group->results_held_until <= now)
        group->results_held_until = 0;
    if (group->starts == 0 && group->starts_ahead > 0 && now < group->ahead_held_until)
        return group->ahead_held_until;
    if (group->starts + group->starts_ahead == 0)
        return group->results_held_until ? group->results_held_until : NEVER;
    size_t expected = count_about_to_end(group, now);
    if (!group->held_until)
        group->held_until = now + MIN(group->commit_time * (Usec)expected, HOLD_MAX);
    if (group->starts_ahead == 0 && group->starts <= expected && now < group->held_until)
        return group->held_until;
    group->starts = group->starts_ahead = 0;
    group->held_until = group->results_held_until = 0;
    group->sent = now;
    return NEVER;
}

bool group_commit_holds(GroupCommit *group, Usec now) {
    Usec until = hold_until(group, now);

    timer_set(&group->timer, until);
    return until != NEVER;
}
