/* Takes a command to its worker. Its start is stored first, so that a crash cannot make it run twice. */
#pragma once

#include "manager/execution.h"
#include "runner/report.h"
#include "store/recovery.h"

extern const ExecutionKind command_execution;

/* Hands an attempt from core/adoption.h to its worker. */
void command_adopt(Executor *executor, Attempt *attempt, const UnfinishedSpan *span,
                   const RunnerReport *report);

/* Whether every command that has a worker would go on if the daemon exited now. */
bool commands_are_with_runners(const Scheduler *scheduler);

/* Carries out ACTION_UPDATE_JOB. The job may be NULL. */
void command_update(const Job *job);
