/* Fills in what a handler's settings leave out: its directory, and the variables that a login would set. */
#include "exec/program.h"

#include "exec/launch.h"

static void add_variable(Words *words, const char *name, const char *value) {
    if (value)
        words_printf(words, "%s=%s", name, value);
}

Program program_of_handler(const HandlerSettings *handler) {
    const Account *account = &handler->account;
    Program program = {identity_copy(&account->identity),
                       .directory = xstrdup(handler->directory ? handler->directory : "/")};
    AUTO_WORDS Words usual = {};

    words_add_all(&program.arguments, &handler->words);
    add_variable(&usual, "PATH", getenv("PATH"));
    add_variable(&usual, "LANG", getenv("LANG"));
    add_variable(&usual, "HOME", account->home);
    add_variable(&usual, "USER", account->name);
    add_variable(&usual, "LOGNAME", account->name);
    environment_merge(&program.environment, &usual, &handler->environment);
    return program;
}

Program program_copy(const Program *program) {
    Program copy = {identity_copy(&program->owner), .directory = xstrdup(program->directory)};

    words_add_all(&copy.arguments, &program->arguments);
    words_add_all(&copy.environment, &program->environment);
    return copy;
}

void program_free(Program *program) {
    ARRAY_FREE(&program->owner.groups);
    words_free(&program->arguments);
    words_free(&program->environment);
    free_and_clear(&program->directory);
}
