/* The lines of the handler protocol. A handler reads one line of JSON for each job, and writes one line as
 * its answer. This file only formats and reads lines; channel.h does the I/O. */
#pragma once

#include "exec/assignment.h"
#include "exec/outline.h"
#include "proto/scan.h"

#define ANSWER_SIZE_MAX (JSON_SIZE_MAX + 64 * KIB)

void job_line_add(Buffer *out, const Assignment *assignment);

/* Fills in the assignment's outcome from a line, and returns NULL. A faulty answer fails only its job,
 * provided that the line is clearly that job's whole answer. Otherwise this returns a description of the
 * protocol error, for the caller to free. `assignment` is NULL if no answer is due. */
char *answer_read(Slice line, Assignment *assignment);

/* The same, for a line that was too long to keep. */
char *overlong_answer_read(const Outline *line, Assignment *assignment);

bool answer_is_for(Slice line, JobId job);

/* Reads a handler's first line, and returns as answer_read() does. Any line means that the handler is
 * ready, except an object whose "ready" is false. */
char *ready_line_read(Slice line);
