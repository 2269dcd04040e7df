/* Takes a command to its worker. Its start is stored first, so that a crash cannot make it run twice. */
#pragma once

#include "manager/execution.h"

extern const ExecutionKind command_execution;

/* The standard streams of a caller of `run`, which are kept in the executor until its job starts. */
typedef struct Attachment {
    ListNode node;
    JobId job;
    FdList streams;
} Attachment;

/* Cancels every job that has a caller attached. */
void attachments_cancel_all(Executor *executor, StopReason stop_reason);
