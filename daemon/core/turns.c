#include "core/turns.h"

Standing lane_standing(const Lane *lane) {
    const Share *share = lane->share;
    Standing by_slots = {.served = share->user->last_grant};

    if (lane->payloads || !lane_has_needs(lane))
        return (Standing){share->running, share->last_start};
    FOR_EACH_NEED(need, lane)
        by_slots.holds += needs_of(&share->user->held, need.resource);
    return by_slots;
}

int standing_compare(Standing a, Standing b) {
    return a.holds != b.holds ? COMPARE(a.holds, b.holds) : COMPARE(a.served, b.served);
}

static uid_t user_of(const Turn *turn) {
    return job_user(turn->job)->uid;
}

static int compare_within_user(const void *a, const void *b) {
    const Turn *x = a, *y = b;
    int order =
        user_of(x) != user_of(y) ? COMPARE(user_of(x), user_of(y)) : job_compare_turns(x->job, y->job);

    return order != 0 ? order : COMPARE(x->admission != NULL, y->admission != NULL);
}

static int compare_standings(const void *a, const void *b) {
    const Turn *x = a, *y = b;
    int order = standing_compare(x->standing, y->standing);

    if (order == 0)
        order = COMPARE(x->first_of_user, y->first_of_user);
    return order != 0 ? order : compare_within_user(x, y);
}

void turns_sort(Turn *turns, size_t count) {
    if (count < 2)
        return;
    qsort(turns, count, sizeof *turns, compare_within_user);
    for (size_t i = 0; i < count; i++)
        turns[i].first_of_user = i > 0 && user_of(&turns[i - 1]) == user_of(&turns[i])
                                     ? turns[i - 1].first_of_user
                                     : turns[i].job->id;

    /* A user's job stands at least as well as those that are to follow it, so their order is kept. */
    for (size_t i = count; i-- > 0;) {
        const Turn *next =
            i + 1 < count && user_of(&turns[i + 1]) == user_of(&turns[i]) ? &turns[i + 1] : NULL;
        turns[i].standing = lane_standing(turns[i].job->lane);
        if (next && standing_compare(next->standing, turns[i].standing) < 0)
            turns[i].standing = next->standing;
    }
    qsort(turns, count, sizeof *turns, compare_standings);
}
