/* Reading wpd.conf. */
#pragma once

#include "config/source.h"
#include "core/settings.h"

#define CONFIG_SIZE_MAX MIB

/* Both return NULL, or the mistake as "FILE:LINE: cause" for the caller to free. */
char *config_parse(const char *path, const Buffer *text, Settings *settings);

/* A file that is missing and not `required` gives the defaults. */
char *config_load(const char *path, bool required, Settings *settings);
