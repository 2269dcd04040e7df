#include "manager/group_commit.h"

static const Usec HOLD_MAX = 2 * MSEC, SHORT_LAP_MAX = 10 * MSEC, RESULTS_HOLD = 10 * MSEC;

void group_commit_start_requested(GroupCommit *group) {
    group->starts++;
}

void group_commit_lap_began(GroupCommit *group, Lap *lap, Usec now) {
    if (group->sent)
        group->commit_time += (MIN(now - group->sent, HOLD_MAX) - group->commit_time) / 8;
    group->sent = 0;
    lap->began = now;
    list_append(&group->laps, &lap->node);
}

void group_commit_lap_ended(GroupCommit *group, Lap *lap, Usec now) {
    group->last_lap = now - lap->began;
    list_remove(&group->laps, &lap->node);
}

void group_commit_result(GroupCommit *group, bool many_follow, Usec now) {
    if (!many_follow)
        group->results_held_until = 0;
    else if (!group->results_held_until)
        group->results_held_until = now + RESULTS_HOLD;
}

static size_t count_about_to_end(const GroupCommit *group, Usec now) {
    size_t count = 0;

    if (group->last_lap > SHORT_LAP_MAX)
        return 0;
    for (const ListNode *node = group->laps.last;
         node && now - OWNER(node, Lap, node)->began < 2 * group->last_lap; node = node->previous)
        count++;
    return count;
}

Usec group_commit_hold(GroupCommit *group, Usec now) {
    if (group->results_held_until <= now)
        group->results_held_until = 0;
    if (group->starts == 0)
        return group->results_held_until ? group->results_held_until : NEVER;
    size_t expected = count_about_to_end(group, now);
    if (!group->held_until)
        group->held_until = now + MIN(group->commit_time * (Usec)expected, HOLD_MAX);
    if (group->starts <= expected && now < group->held_until)
        return group->held_until;
    group->starts = 0;
    group->held_until = 0;
    group->sent = now;
    return NEVER;
}
