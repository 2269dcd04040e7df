/* Parses the command line of wpctl and wpd-redis. */
#pragma once

#include <stdio.h>

#include "base/words.h"

/* The options that a command takes. */
typedef enum OptionGroup {
    TAKES_DAEMON = 1 << 0,
    TAKES_JSON = 1 << 1,
    TAKES_POOL = 1 << 2,
    TAKES_JOB = 1 << 3, /* the options of such a command end at the job's first word */
    TAKES_SELECTION = 1 << 4,
    TAKES_ITEMS = 1 << 5,
    TAKES_ALL = 1 << 6,
    TAKES_IDLE = 1 << 7,
    TAKES_FOLLOW = 1 << 8,
    TAKES_WAIT = 1 << 9,
    TAKES_PAYLOAD = 1 << 10,
    TAKES_RESTART = 1 << 11,
    TAKES_LISTING = 1 << 12,
    TAKES_NEGATIVE_NUMBER = 1 << 13, /* an argument such as -5 is a number, not an option */
    TAKES_TEMPLATE = 1 << 14,
    TAKES_HELP = 1 << 15,
    TAKES_STREAM = 1 << 16,
    TAKES_FEEDING = 1 << 17, /* the options of such a command end at the first word */
    TAKES_CHANGES = 1 << 18,
    TAKES_ENTRY = 1 << 19,
    TAKES_RESULT_STATES = 1 << 20,
} OptionGroup;

typedef struct Options {
    const char *socket;
    bool user, system;
    bool help, version, json;
    const char *pool, *label;
    const char *priority, *timeout, *payload, *restart;
    const char *retries, *delay, *group, *key, *unique, *coalesce, *output, *colsep, *attempt;
    const char *url, *stream, *password_file, *ca_file, *cert_file, *key_file, *name, *takeover, *keep,
        *keep_max;
    const char *negative_number, *max_args;
    const char *replace;
    const char *max_running;
    const char *at, *on_end, *to, *since, *owner, *tail;
    char *states, *needs;   /* repeatable; the values are joined by commas */
    Words after, after_any; /* repeatable */
    bool shell, csv, spread, tag;
    bool null, text, keep_order, detach, dry_run, halt, items;
    bool all, idle, follow, wait;
    bool now, no_need, last;

    char **words; /* the arguments that are not options, ended by NULL */
    int word_count;

    struct ItemSource *source; /* see map/source.h; NULL if the items are the lines of stdin */
} Options;

static inline const char *options_pool(const Options *options) {
    return options->pool ? options->pool : "default";
}

typedef struct Command {
    const char *name, *arguments, *summary;
    const char *description, *examples;
    OptionGroup takes;
    int (*run)(const Options *options);
} Command;

typedef struct Program Program;

/* Returns NULL if no command was given. Bad usage ends the program. */
const Command *options_parse(Options *options, const Program *program, int argc, char **argv);
void options_describe(FILE *out, OptionGroup groups);

/* Ends the program with the problem and a pointer to the command's help. */
[[noreturn]] void usage_error(const char *format, ...) PRINTF_LIKE(1);
void require_no_words(const Options *options);

/* Whether the command being run takes this option. */
bool command_takes_option(const char *name);
