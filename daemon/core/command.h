/* Derives a job's command and description. The jobs of a batch share one template and differ only in
 * their items and positions, so these are computed when needed. */
#pragma once

#include "core/record.h"
#include "template/template.h"

static inline Template batch_template(const Batch *batch) {
    return (Template){&batch->words,
                      batch->shell,
                      batch->mode == BATCH_MAPPED,
                      batch->colsep,
                      .replace = batch->replace,
                      .output = batch->output,
                      .is_before_0_4 = batch->is_before_0_4,
                      .bundled = batch->bundled};
}

static inline Template job_template(const Batch *batch, int64_t position) {
    Template template = batch_template(batch);

    template.position = position;
    return template;
}

/* The job's command, or the start of its payload, as one printable line. */
char *command_describe(const Batch *batch, const char *item, int64_t position);

/* Whether each job has an item in the store: its line of a map's input, or its payload. */
bool batch_has_items(const Batch *batch);

/* The most bytes of a command that a job's description has. */
constexpr size_t COMMAND_DESCRIBED_MAX = 16 * KIB;

/* Like command_describe(), but a longer line is cut and ends in "...". */
char *command_describe_briefly(const Batch *batch, const char *item, int64_t position, size_t length_max);

/* How many bytes at each end of a mapped command's description come from its template alone. */
typedef struct Margins {
    size_t before, after;
} Margins;

Margins command_margins(const Batch *batch, const char *description);
