#include "redis/pace.h"

/* `ahead` settles where half the entries take longer than this from being taken to being finished. */
static const Usec QUICK = 100 * MSEC;
static const int64_t AHEAD_MAX = 4096, TAKE_MAX = 1024;
/* Without a bound, a machine on which every job fails would take the whole stream. */
static const int64_t BACKING_OFF_MAX = 1000;
static const Usec REST_MIN = SECOND / 2, REST_MAX = 30 * SECOND;

static int64_t places_taken(const Pace *pace) {
    return MAX(pace->held - MIN(pace->backing_off, BACKING_OFF_MAX), 0);
}

int64_t pace_room(const Pace *pace, Usec now) {
    int64_t room = pace->workers + pace->ahead - places_taken(pace);

    /* Each take costs a few flushes, so it waits until it can be a good part of the whole. */
    return pace->workers == 0 || now < pace->rests_until || room < MAX(pace->ahead / 4, 1)
               ? 0
               : MIN(room, TAKE_MAX);
}

void pace_note_finished(Pace *pace, int64_t count, Usec age) {
    pace->ahead += age < QUICK ? count : -count;
    pace->ahead = MAX(MIN(pace->ahead, MIN(2 * (places_taken(pace) + count), AHEAD_MAX)), 0);
    pace->rest = pace->rests_until = 0;
}

void pace_note_given_back(Pace *pace, Usec now) {
    pace->ahead = 0;
    if (now < pace->rests_until)
        return;
    pace->rest = MIN(MAX(2 * pace->rest, REST_MIN), REST_MAX);
    pace->rests_until = now + pace->rest;
}
