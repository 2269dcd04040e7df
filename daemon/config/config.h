/* Reading wpd.conf, and comparing two configurations.
 *
 * The text is first checked and cleaned (prescan.h), and then parsed by libconfig. Each value is read as
 * its table entry says (table.h, value.h), and finally the settings are checked against one another
 * (check.h). Reading stops at the first mistake, and changes nothing in the running daemon. */
#pragma once

#include "base/words.h"
#include "core/settings.h"

typedef struct Config {
    Settings settings;
    bool blank;    /* the file is missing, or holds only white space */
    uint64_t hash; /* of its bytes */
} Config;

/* Both functions return NULL on success, or the mistake as "FILE:LINE: cause" for the caller to free. */
char *config_parse(const char *path, const Buffer *text, const Host *host, Settings *settings);

/* A file that is missing and not `required` gives the defaults. */
char *config_load(const char *path, bool required, const Host *host, Config *config);

/* Appends a word for each difference, such as "pool default: max_workers 2 -> 4". */
void config_compare(const Settings *old, const Settings *new, Words *changes);

/* Returns whether a handler that was started with the old settings has to be replaced under the new ones. */
bool config_handlers_differ(const PoolSettings *old, const PoolSettings *new);
