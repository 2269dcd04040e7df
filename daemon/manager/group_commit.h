/* Decides when to hold a commit back for a moment, so that more starts can share its flush.
 *
 * Left alone, workers with short jobs fall out of step. Each start then waits for another's flush, and pays
 * for its own as well. So a start is held while more commands are about to end than have ended already. It
 * waits at most the time of one commit for each of those, and never for one that has run much longer than the
 * last did.
 *
 * A handler does not wait for a flush, so while many more results are coming they gather for longer. */
#pragma once

#include "base/list.h"
#include "manager/timer.h"

typedef struct CommandRun {
    ListNode node;
    Usec began;
} CommandRun;

typedef struct GroupCommit {
    Timer timer; /* wakes the loop when a commit has been held for long enough */
    List runs;   /* of the commands that are with their workers, oldest first */
    Usec last_run, commit_time;
    size_t starts; /* that have not been sent to the store */
    Usec held_until, sent;

    /* Starts that are stored ahead (core/start_ahead.h) wait for those of the other workers, while the first
     * still has time. */
    size_t starts_ahead;
    Usec usual_run, ahead_held_until;

    Usec results_held_until;
} GroupCommit;

void group_commit_start_requested(GroupCommit *group);
void group_commit_start_ahead_requested(GroupCommit *group, size_t workers, Usec now);
void group_commit_run_began(GroupCommit *group, CommandRun *run, Usec now);
void group_commit_run_ended(GroupCommit *group, CommandRun *run, Usec ran);
void group_commit_result(GroupCommit *group, bool many_follow, Usec now);

/* Holds the commit for a result that is about to come, but not beyond `until`. */
void group_commit_expect_result(GroupCommit *group, Usec until);

/* A command has ended whose worker has a next one. If the start of that is still held, the worker is idle, so
 * the hold ends. The outcome waits for the start after that, which a commit of its own would keep waiting. */
void group_commit_next_is_due(GroupCommit *group, bool is_stored, Usec now);

/* Whether the writes that have gathered should wait a little longer. It is asked before the loop sleeps. */
bool group_commit_holds(GroupCommit *group, Usec now);
