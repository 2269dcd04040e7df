/* Computes fair-share keys, and sorts the turns of a dispatch by them. */
#include "core/fair_share.h"

FairShareKey subqueue_fair_share(const Subqueue *subqueue) {
    const UserQueue *user_queue = subqueue->user_queue;
    FairShareKey by_slots = {.served = user_queue->user->last_grant};

    if (!subqueue_takes_slots(subqueue))
        return (FairShareKey){user_queue->running, user_queue->last_start};
    FOR_EACH_NEED(need, subqueue)
        by_slots.holds += needs_of(&user_queue->user->held, need.resource);
    return by_slots;
}

int fair_share_compare(FairShareKey a, FairShareKey b) {
    return a.holds != b.holds ? COMPARE(a.holds, b.holds) : COMPARE(a.served, b.served);
}

static uid_t user_of(const Turn *turn) {
    return job_user(turn->job)->uid;
}

static int compare_within_user(const void *a, const void *b) {
    const Turn *x = a, *y = b;
    int order =
        user_of(x) != user_of(y) ? COMPARE(user_of(x), user_of(y)) : job_compare_turns(x->job, y->job);

    return order != 0 ? order : COMPARE(x->admission != nullptr, y->admission != nullptr);
}

static int compare_fair_shares(const void *a, const void *b) {
    const Turn *x = a, *y = b;
    int order = fair_share_compare(x->fair_share, y->fair_share);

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

    /* Each turn takes the lowest key among itself and the same user's later turns, so that sorting by key
     * keeps each user's own order. */
    for (size_t i = count; i-- > 0;) {
        const Turn *next =
            i + 1 < count && user_of(&turns[i + 1]) == user_of(&turns[i]) ? &turns[i + 1] : nullptr;
        turns[i].fair_share = subqueue_fair_share(turns[i].job->subqueue);
        if (next && fair_share_compare(next->fair_share, turns[i].fair_share) < 0)
            turns[i].fair_share = next->fair_share;
    }
    qsort(turns, count, sizeof *turns, compare_fair_shares);
}
