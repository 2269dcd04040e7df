#include "exec/launch.h"

#include "core/command.h"

static bool is_replaced(const char *variable, const Buffer *replacements) {
    size_t name_and_equals = strcspn(variable, "=") + 1;

    FOR_EACH_WORD(replacement, replacements)
        if (replacement[0] == variable[0] && strncmp(replacement, variable, name_and_equals) == 0)
            return true;
    return false;
}

void environment_merge(Buffer *words, const Buffer *variables, const Buffer *replacements) {
    FOR_EACH_WORD(variable, variables)
        if (!is_replaced(variable, replacements))
            buffer_add_word(words, variable);
    buffer_add(words, replacements->data, replacements->size);
}

RunnerRequest launch_request(Buffer *words, const Launch *launch, const Buffer *variables) {
    const Batch *batch = launch->batch;
    RunnerRequest request = {
        .kind = REQUEST_START, .umask = batch->umask, .truncates_output = launch->truncates_output};

    buffer_add_word(words, launch->output ? launch->output : "");
    buffer_add_word(words, batch->directory);
    template_expand(words, batch_template(batch), launch->item);
    FOR_EACH_WORD(word, words)
        request.argument_count++;
    request.argument_count -= 2;
    environment_merge(words, &batch->environment, variables);
    return request;
}
