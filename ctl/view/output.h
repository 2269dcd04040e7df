/* Printing a job's output: its stdout on stdout and its stderr on stderr, byte for byte. */
#pragma once

#include "client/client.h"

typedef struct Printer {
    Client client;   /* for output that did not come with the job's record */
    bool as_json;    /* print {"id": ..., "stdout": ...} lines in place of the bytes */
    bool mid_line;   /* the last byte printed was not a newline */
    bool incomplete; /* some job's output had been cut */
    int write_error; /* once set, nothing more is printed */
} Printer;

void require_written(const Printer *printer);    /* or it ends the program */
void print_bytes(Printer *printer, Slice bytes); /* on stdout */
bool job_has_output(const json_t *job);

void print_json_line(Printer *printer, const json_t *value);
void note_loss(Printer *printer, const json_t *job); /* of output, if there was any */

/* Prints the attempt that a job or an outcome describes, as far as it has got, even if the job has been
 * retried since. */
void print_output(Printer *printer, const json_t *job);

/* The same for one attempt, or with 0 for the last. It asks the daemon. */
void print_attempt(Printer *printer, int64_t id, int64_t attempt);

/* Prints it as it comes, from that attempt on or with 0 from the one that is running or next. Returns the job
 * as it ended, or NULL after a write error. */
json_t *follow_output(Printer *printer, int64_t id, int64_t attempt);
