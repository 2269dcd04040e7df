/* A row of `jobs` is a span: jobs with consecutive ids that differ only in their items and results. The
 * row's id is that of its last job. So a flood of tiny jobs costs only a few rows for each hundred. Before
 * some of a span's jobs are changed, they are split off into a span of their own. */
#pragma once

#include "store/database.h"

/* Adds a span, and a row of `items` for it unless `words` is empty. */
typedef struct NewSpan {
    IdRange ids;
    BatchId batch;
    int64_t first_position;
    int32_t priority;
    Usec submitted;
    Due due;
    Slice words;
} NewSpan;

void span_insert(Database *db, const NewSpan *span);

/* Splits spans so that none lies partly in the range. */
void spans_isolate(Database *db, IdRange range);

/* The job's item, which lasts until the next call. It is quickest for rising ids. */
const char *span_item(Database *db, JobId id);

/* Returns the first `size` bytes of the job's item without reading the rest, for the caller to free. Returns
 * NULL unless the item is longer than that and has a row of its own. */
char *span_large_item(Database *db, JobId id, size_t size);
