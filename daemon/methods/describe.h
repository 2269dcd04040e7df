/* Describes jobs, outcomes and workers in JSON, for the replies of several methods. */
#pragma once

#include <jansson.h>

#include "manager/manager.h"

/* Of another user's job it tells only that it exists, with its state and its times. */
json_t *describe_job(const Call *call, const JobRecord *record, bool with_output);

/* Only how the job has ended, without its command. It is for a caller that may see the job. */
json_t *describe_ending(const Call *call, const JobRecord *record);

json_t *describe_command(const Batch *batch, const char *item, int64_t position, size_t length_max);
void put_progress(json_t *object, Assignment *assignment);
json_t *describe_pid(const Worker *worker); /* of its handler or its command */
json_t *describe_grants(const List *grants);

/* Describes an ended job with only the fields that `map` needs. */
json_t *describe_outcome(const JobRecord *record, bool with_items);

/* `counts` has a number for each state, of which those in `states` are taken. */
json_t *describe_counts(const int64_t *counts, StateSet states);

json_t *time_to_json(Usec time); /* null for 0 */
json_t *seconds_to_json(Usec duration);

/* Returns NULL unless the batch is a map of commands. */
json_t *describe_margins(const Batch *batch, const char *command);

/* Adds an object to `jobs` for each run of the brief record's jobs that are in the same one of `states`. */
void describe_runs(json_t *jobs, const Call *call, const JobRecord *brief, StateSet states);
