/* A note is a line in which a handler tells of a job without answering it: a line for the job's log, its
 * progress, or both. The worker's thread reads it, and passes it to the main thread in a report. */
#pragma once

#include "exec/answer.h"

constexpr double NO_PROGRESS = -1.0;

typedef struct Note {
    ListNode node;
    Assignment *assignment; /* it is handed back only after its notes */
    Buffer log;             /* whole lines of UTF-8, or nothing */
    double progress;        /* from 0 to 1, or NO_PROGRESS */
    char *message;          /* or NULL */
} Note;

bool line_is_note(const Answer *line);
Note *note_read(const Answer *line, Assignment *assignment);

size_t notes_size(const List *notes); /* in memory */
void notes_free(List *notes);
