/* The lines that a handler reads and writes. */
#pragma once

#include "exec/assignment.h"
#include "exec/outline.h"
#include "proto/scan.h"

#define ANSWER_SIZE_MAX (JSON_SIZE_MAX + 64 * KIB)

void question_add(Buffer *out, const Assignment *assignment);

/* Fills in the assignment's outcome from a line. A faulty answer fails only its job, if it is plainly that
 * job's whole answer. Otherwise this returns how the handler broke the protocol, for the caller to free.
 * `assignment` is NULL if no answer is due. */
char *answer_read(Slice line, Assignment *assignment);

/* The same, for a line that was too long to keep. */
char *overlong_answer_read(const Outline *line, Assignment *assignment);

bool answer_is_for(Slice line, JobId job);

/* Returns as answer_read() does. Any line will do that does not deny it. */
char *ready_line_read(Slice line);
