/* Expands a batch's template for one job. */
#include "core/command.h"

#include "base/text.h"

enum {
    PAYLOAD_SHOWN_MAX = 32 * KIB
};

bool batch_has_items(const Batch *batch) {
    return batch->mode == BATCH_MAPPED || batch->kind == KIND_PAYLOAD;
}

char *command_describe(const Batch *batch, const char *item, int64_t position) {
    if (batch->kind == KIND_COMMAND)
        return template_describe(job_template(batch, position), item);

    AUTO_FREE char *start = xasprintf("%.*s", PAYLOAD_SHOWN_MAX, item);
    Buffer line = {0};
    add_escaped(&line, start);
    return buffer_release(&line);
}
