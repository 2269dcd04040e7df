/* Decides when to hold a commit back for a moment, so that more starts can share its flush.
 *
 * Left alone, workers with short jobs fall out of step, and each start waits for another's flush and then
 * pays for its own. So while more jobs are about to end than have ended, their successors wait for one
 * another: at most a commit's time for each, and never for a job that has already outlasted its kind.
 *
 * A handler does not wait for a flush, so while many more results are coming they gather for longer. */
#pragma once

#include "base/list.h"
#include "base/units.h"

typedef struct CommandRun {
    ListNode node;
    Usec began;
} CommandRun;

typedef struct GroupCommit {
    List runs; /* of the commands that are with their workers, oldest first */
    Usec last_run, commit_time;
    size_t starts; /* that have not been sent to the store */
    Usec held_until, sent;
    Usec results_held_until;
} GroupCommit;

void group_commit_start_requested(GroupCommit *group);
void group_commit_run_began(GroupCommit *group, CommandRun *run, Usec now);
void group_commit_run_ended(GroupCommit *group, CommandRun *run, Usec now);
void group_commit_result(GroupCommit *group, bool many_follow, Usec now);

/* Returns until when to hold the commit back, or NEVER if it is to be sent now. */
Usec group_commit_delay(GroupCommit *group, Usec now);
