/* What becomes of a handler's notes (exec/note.h). A job's progress stays in memory. Its log gathers there
 * for a moment, and is then appended in the store, at the latest in the commit of the attempt's outcome. */
#pragma once

#include "exec/note.h"
#include "manager/outcomes.h"
#include "manager/timer.h"
#include "manager/users.h"

/* Of one delivery of a payload. All zeros is a job without notes. */
typedef struct JobNotes {
    bool has_progress;
    double progress;
    char *message;

    int64_t log_size;
    bool log_is_cut;
    Buffer unsent;      /* the end of its log */
    ListNode in_unsent; /* while that is not empty */
    const Assignment *assignment;
} JobNotes;

typedef struct Notes {
    Outcomes *outcomes;
    Users *users;

    List unsent; /* JobNotes */
    Timer timer;
} Notes;

int notes_init(Notes *notes, sd_event *event, Outcomes *outcomes, Users *users);
void notes_add(Notes *notes, JobNotes *of_job, const Note *note, int64_t log_max);

/* Call it when the job has left its worker, and before its outcome is written. */
void notes_end(Notes *notes, JobNotes *of_job);
