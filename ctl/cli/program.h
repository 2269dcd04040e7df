/* A program with subcommands, such as wpctl or wpd-redis. */
#pragma once

#include "cli/options.h"

typedef struct Synonym {
    const char *elsewhere, *here;
    const char *advice; /* shown instead of `here` if no single command does the same */
} Synonym;

struct Program {
    const char *name, *summary;
    const Command *const *commands; /* ended by NULL */
    const Synonym *synonyms;        /* ended by zeros; may be NULL */
    OptionGroup common, described;  /* options of every command; further options that the overview lists */
    const char *remark, *examples;
};

/* Looks up a command. An unknown name ends the program. */
const Command *program_command(const Program *program, const char *name);

int program_run(const Program *program, int argc, char **argv);
