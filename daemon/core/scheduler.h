/* The scheduler decides which job runs where, and when workers and jobs end. This header is its front.
 *
 * It does no I/O and reads no clock. Its caller sets the time, reports an event, and then carries out the
 * actions that follow. Before the caller sleeps it calls scheduler_tick(), which does what is due and says
 * when to call again, until a tick brings no action. So every rule can be tested on simulated time.
 *
 * The events are declared beside their rules, in the headers below. */
#pragma once

#include "core/adoption.h"
#include "core/block.h"
#include "core/cancel.h"
#include "core/concurrency.h"
#include "core/configure.h"
#include "core/edit.h"
#include "core/job.h"
#include "core/label.h"
#include "core/model.h"
#include "core/outcome.h"
#include "core/renewal.h"
#include "core/retry.h"
#include "core/scaling.h"
#include "core/start_ahead.h"
#include "core/supervision.h"
#include "core/suspect.h"
#include "core/visible.h"

void scheduler_init(Scheduler *scheduler, unsigned random_seed);
void scheduler_free(Scheduler *scheduler);

void scheduler_set_time(Scheduler *scheduler, Usec now);
void scheduler_set_disk_full(Scheduler *scheduler, bool full);
void scheduler_set_paused(Scheduler *scheduler, Pool *pool, bool paused);

/* At start-up, so that new jobs get ids above all that the store has given out. */
void scheduler_restore_last_id(Scheduler *scheduler, JobId last_id);

/* Starts no more jobs, and gives those that run stop_timeout to finish. A second call ends that time. */
void scheduler_stop(Scheduler *scheduler);

/* The same for a restart, but running commands are left alone. It does nothing once a stop is under way. */
void scheduler_stop_for_restart(Scheduler *scheduler);

/* Whether no worker is left that the daemon has to wait for before it exits. */
bool scheduler_has_drained(const Scheduler *scheduler);

/* Starts no more children, and turns away the submitters that wait for room, because the daemon is about to
 * exit. */
void scheduler_close(Scheduler *scheduler);

/* Does what is due, and returns when to call again. */
Usec scheduler_tick(Scheduler *scheduler);

/* Takes the oldest action that has not been taken. Returns false if there is none. */
bool scheduler_next_action(Scheduler *scheduler, Action *action);
