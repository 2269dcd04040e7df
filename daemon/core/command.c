/* Expands a batch's template and its output path for one job. */
#include "core/command.h"

#include "base/text.h"

enum {
    PAYLOAD_SHOWN_MAX = 32 * KIB
};

bool batch_has_items(const Batch *batch) {
    return batch->mode == BATCH_MAPPED || batch->kind == KIND_PAYLOAD;
}

char *command_describe(const Batch *batch, const char *item) {
    if (batch->kind == KIND_COMMAND)
        return template_describe(batch_template(batch), item);

    AUTO_FREE char *start = xasprintf("%.*s", PAYLOAD_SHOWN_MAX, item);
    Buffer line = {0};
    add_escaped(&line, start);
    return buffer_release(&line);
}

char *command_output_path(const Batch *batch, JobId job) {
    const char *rest = batch->output;
    Buffer path = {0};

    if (!rest)
        return NULL;
    for (const char *found; (found = strstr(rest, ID_PLACEHOLDER)); rest = found + strlen(ID_PLACEHOLDER)) {
        buffer_add(&path, rest, (size_t)(found - rest));
        buffer_add_number(&path, job);
    }
    buffer_add_text(&path, rest);
    return buffer_release(&path);
}
