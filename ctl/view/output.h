/* Printing a job's output: its stdout on stdout and its stderr on stderr, byte for byte. */
#pragma once

#include "client/client.h"

typedef struct Printer {
    Client client;   /* for output that did not come with the job's record */
    bool as_json;    /* print {"id": ..., "stdout": ...} lines in place of the bytes */
    bool mid_line;   /* the last byte printed was not a newline */
    bool incomplete; /* some job's output had been cut */
    int write_error; /* once set, nothing more is printed */
    bool has_tail;
    int64_t tail;           /* then print only that many of the last lines of each stream */
    bool tags;              /* start each line with the job's item */
    bool in_tagged_line[2]; /* on stdout and stderr */
} Printer;

void require_written(const Printer *printer);    /* ends the program after a write error */
void print_bytes(Printer *printer, Slice bytes); /* on stdout */
bool job_has_output(const json_t *job);

void print_json_line(Printer *printer, const json_t *value);
void note_loss(Printer *printer, const json_t *job); /* reports lost output, if any */

/* Prints the attempt that a job or an outcome describes, as far as it has got, even if the job has been
 * retried since. */
void print_output(Printer *printer, const json_t *job);

/* Fetches one attempt's output from the daemon and prints it. 0 means the last attempt. */
void print_attempt(Printer *printer, int64_t id, int64_t attempt);

/* Prints the output as it is written, from `attempt` on. 0 means the attempt that is running or next.
 * Returns the ended job, or NULL after a write error. */
json_t *follow_output(Printer *printer, int64_t id, int64_t attempt);

/* How far a job's output has been printed, for a caller that follows it while it waits for other things. */
typedef struct OutputCursor {
    int64_t id, attempt;
    int64_t offsets[2]; /* in stdout and stderr */
    bool is_at_end;     /* of an ended job */
} OutputCursor;

/* The first gives the parameters of ReadOutput, to be sent with the printer's client. The second prints the
 * reply, and returns whether more is to come. */
json_t *output_parameters(const OutputCursor *cursor, bool wait);
bool output_advance(Printer *printer, OutputCursor *cursor, const json_t *reply);

/* Prints what the cursor has not reached of a job that has ended, and then its result. */
void print_rest(Printer *printer, OutputCursor *cursor, const json_t *job);
