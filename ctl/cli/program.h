/* A program that has commands: finding the one that is meant, or explaining them all. */
#pragma once

#include "cli/options.h"

typedef struct Synonym {
    const char *elsewhere, *here;
    const char *advice; /* in place of `here`, if no one command does that */
} Synonym;

struct Program {
    const char *name, *summary;
    const Command *const *commands; /* ended by NULL */
    const Synonym *synonyms;        /* ended by zeros; may be NULL */
    OptionGroup common, described;  /* what every command takes, and what the overview shows beside that */
    const char *remark, *examples;
};

/* An unknown name ends the program. */
const Command *program_command(const Program *program, const char *name);

int program_run(const Program *program, int argc, char **argv);
