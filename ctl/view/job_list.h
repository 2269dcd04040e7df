/* The jobs that `top` shows, and the cursor among them. */
#pragma once

#include <jansson.h>

#include "base/array.h"

typedef struct JobList {
    ARRAY_OF(json_t *) rows; /* entries of a brief List, each for one job */
    json_t *gathered;        /* the next rows, by their ids */
    int64_t chosen;          /* an id, so that the cursor moves with its job; 0 for none */
    size_t first_shown;
} JobList;

/* Notes the jobs in a page of a brief List. `pool` is NULL for all pools. */
void job_list_gather(JobList *list, const json_t *page, const char *pool);

/* Makes the gathered jobs the rows. The chosen job keeps its row in any case. */
void job_list_replace(JobList *list);

/* Returns NULL if no job is chosen, or if it has no row. */
const json_t *job_list_chosen(const JobList *list);

/* Moves the cursor down by `steps` rows, or up if that is negative. It stops at the ends. */
void job_list_move(JobList *list, int64_t steps);

/* Appends at most `height` lines, which include the chosen job's. */
void job_list_render(JobList *list, size_t height, Buffer *out);

void job_list_free(JobList *list);
