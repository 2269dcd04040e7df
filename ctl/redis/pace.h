/* How many entries a machine takes: one for each free worker, and more only while jobs prove to be tiny. An
 * entry that waits for a retry takes no worker's place. */
#pragma once

#include "base/units.h"

typedef struct Pace {
    int64_t workers; /* that others' jobs leave free */
    int64_t held, ahead;
    int64_t backing_off; /* of those held, how many were waiting for a retry at the last look */
    Usec rest, rests_until;
} Pace;

/* How many to take now. */
int64_t pace_room(const Pace *pace, Usec now);

/* `age` is the time since they were taken. */
void pace_note_finished(Pace *pace, int64_t count, Usec age);

/* The pool did not start what it seemed to have room for. */
void pace_note_given_back(Pace *pace, Usec now);
