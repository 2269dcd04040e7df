/* Finds a payload that crashes the daemon or the machine.
 *
 * The start of a payload is not stored, so after a crash nothing says which ones were with handlers. After
 * repeated crashes the next payloads of each pool therefore become suspects: each goes to a handler alone,
 * and its start is stored first. A suspect that was running in a crash stays a suspect. After its second
 * crash it is isolated, which means that no other suspect runs beside it. After its third it is taken to
 * be the cause, and ends as interrupted. */
#pragma once

#include "core/model.h"

constexpr int CRASHES_TO_SUSPECT = 2; /* of the daemon, with no clean stop between them */
constexpr int CRASHES_TO_ISOLATE = 2; /* of a payload */
constexpr int CRASHES_TO_CONVICT = 3;

/* At start-up, for a pool with a handler. Suspects are found among the jobs that there are by now. */
void scheduler_suspect_next_payloads(Scheduler *scheduler, Pool *pool);

/* For a stored payload that has been in that many crashes. It may change the admission's subqueue. */
void admission_note_crashes(Admission *admission, int crashes);

/* For the rest of the core. */
bool job_is_suspect(const Job *job);
bool subqueue_waits_for_isolation(const Scheduler *scheduler, const Subqueue *subqueue);
