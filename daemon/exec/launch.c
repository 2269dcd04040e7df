/* Builds the request that tells a runner to start a process. */
#include "exec/launch.h"

static bool is_replaced(const char *variable, const Words *replacements) {
    size_t name_and_equals = strcspn(variable, "=") + 1;

    FOR_EACH_WORD(replacement, replacements)
        if (replacement[0] == variable[0] && strncmp(replacement, variable, name_and_equals) == 0)
            return true;
    return false;
}

void environment_merge(Words *words, const Words *variables, const Words *replacements) {
    FOR_EACH_WORD(variable, variables)
        if (!is_replaced(variable, replacements))
            words_add(words, variable);
    words_add_all(words, replacements);
}

StartRequest launch_request(Words *words, const Launch *launch, const Words *variables) {
    StartRequest request = launch->request;

    words_add(words, launch->output ? launch->output : "");
    words_add(words, launch->directory);
    words_add_all(words, launch->arguments);
    FOR_EACH_WORD(word, launch->arguments)
        request.argument_count++;
    environment_merge(words, launch->environment, variables);
    return request;
}
