/* Expands a batch's template for one job. */
#include "core/command.h"

#include "base/text.h"

constexpr int PAYLOAD_SHOWN_MAX = 32 * KIB;

bool batch_has_items(const Batch *batch) {
    return batch->mode == BATCH_MAPPED || batch->kind == KIND_PAYLOAD;
}

char *command_describe(const Batch *batch, const char *item, int64_t position) {
    if (batch->kind == KIND_COMMAND)
        return template_describe(job_template(batch, position), item);

    AUTO_FREE char *start = xasprintf("%.*s", PAYLOAD_SHOWN_MAX, item);
    Buffer line = {};
    add_escaped(&line, start);
    return buffer_release(&line);
}

char *command_describe_briefly(const Batch *batch, const char *item, int64_t position, size_t length_max) {
    AUTO_FREE char *line = command_describe(batch, item, position);
    size_t length = utf8_cut(slice_of_text(line), length_max);

    return line[length] ? xasprintf("%.*s...", (int)length, line) : TAKE(line);
}

Margins command_margins(const Batch *batch, const char *description) {
    AUTO_FREE char *template = template_describe(batch_template(batch), nullptr);
    size_t length = strlen(description), template_length = strlen(template);
    size_t shorter = MIN(length, template_length);
    Margins margins = {};

    while (margins.before < shorter && description[margins.before] == template[margins.before])
        margins.before++;
    while (margins.before + margins.after < shorter &&
           description[length - 1 - margins.after] == template[template_length - 1 - margins.after])
        margins.after++;
    return margins;
}
