/* Tracks how quickly handlers have answered lately. core/prefetch.h uses it to decide how many jobs to
 * prefetch. One slow answer resets it, because prefetching is safe only while jobs are quick. */
#pragma once

#include "base/units.h"

typedef struct Pace {
    int64_t streak; /* of jobs since the last slow one */
    double each;    /* their mean time in microseconds, in which the latest weigh most */
} Pace;

void pace_note(Pace *pace, int64_t jobs, Usec took);
