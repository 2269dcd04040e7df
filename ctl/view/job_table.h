/* The table of jobs that `list` and `top` show. */
#pragma once

#include "view/table.h"

#define AUTO_JOB_TABLE CLEANUP(job_table_free)

Table job_table_new();
void job_table_free(Table *table);

/* Adds a row for each of the `commands` in an entry of a brief List. */
void job_table_add(Table *table, const json_t *jobs);
