/* Runs the command that the user named, or prints help or the version. */
#include "cli/program.h"

#include <errno.h>
#include <signal.h>
#include <sysexits.h>

#include "base/fd.h"
#include "base/text.h"
#include "base/version.h"
#include "view/terminal.h"

const Command *program_command(const Program *program, const char *name) {
    Suggestion suggestion = {.typed = name};

    for (const Command *const *command = program->commands; *command; command++)
        if (streq(name, (*command)->name))
            return *command;
    for (const Command *const *command = program->commands; *command; command++)
        suggestion_offer(&suggestion, (*command)->name);
    for (const Synonym *synonym = program->synonyms; synonym && synonym->elsewhere; synonym++) {
        if (!streq(name, synonym->elsewhere))
            continue;
        if (synonym->advice)
            die(EX_USAGE, "there is no command %s; %s", name, synonym->advice);
        suggestion.best = synonym->here;
    }
    if (suggestion.best)
        die(EX_USAGE, "there is no command %s; did you mean %s?", name, suggestion.best);
    usage_error("there is no command %s", name);
}

static void print_overview(const Program *program, FILE *out) {
    fprintf(out, "Usage: %s [OPTIONS] COMMAND [ARGUMENTS]\n\n%s\n\nCommands:\n",
            program_invocation_short_name, program->summary);
    for (const Command *const *command = program->commands; *command; command++) {
        AUTO_FREE char *form = xasprintf("%s %s", (*command)->name, (*command)->arguments);
        fprintf(out, "  %-20s  %s\n", form, (*command)->summary);
    }
    fprintf(out, "\n%s\n\nOptions:\n", program->remark);
    options_describe(out, program->common | program->described);
    fprintf(out, "\nExamples:\n%s\n`%s COMMAND --help` says more.\n", program->examples, program->name);
}

static void print_help(const Program *program, const Command *command) {
    printf("Usage: %s %s [OPTIONS]%s%s\n\n%s\n\nOptions:\n", program_invocation_short_name, command->name,
           command->arguments[0] ? " " : "", command->arguments, command->description);
    options_describe(stdout, command->takes | program->common);
    printf("\nExamples:\n%s", command->examples);
}

int program_run(const Program *program, int argc, char **argv) {
    static Options options;
    int exit_code = EXIT_SUCCESS;

    fill_standard_streams();
    json_set_alloc_funcs(xmalloc, free);
    signal(SIGPIPE, SIG_DFL); /* so that `| head` ends us silently, even if SIGPIPE was ignored */
    const Command *command = options_parse(&options, program, argc, argv);

    if (options.version) {
        printf("%s (wpd) " WPD_VERSION "\n", program->name);
    } else if (!command) {
        print_overview(program, options.help ? stdout : stderr);
        exit_code = options.help ? EXIT_SUCCESS : EX_USAGE;
    } else if (options.help) {
        print_help(program, command);
    } else {
        exit_code = command->run(&options);
    }
    flush_output();
    return exit_code;
}
