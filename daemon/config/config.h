/* Reading wpd.conf, and comparing two readings. */
#pragma once

#include "base/words.h"
#include "core/settings.h"

typedef struct Config {
    Settings settings;
    bool blank;    /* the file is missing, or holds only white space */
    uint64_t hash; /* of its bytes */
} Config;

/* Both return NULL, or the mistake as "FILE:LINE: cause" for the caller to free. */
char *config_parse(const char *path, const Buffer *text, const Host *host, Settings *settings);

/* A file that is missing and not `required` gives the defaults. */
char *config_load(const char *path, bool required, const Host *host, Config *config);

/* Appends a word for each difference, such as "pool default: max_workers 2 -> 4". */
void config_compare(const Settings *old, const Settings *new, Words *changes);

/* Whether a handler that was started under one has to be replaced under the other. */
bool config_handlers_differ(const PoolSettings *old, const PoolSettings *new);
