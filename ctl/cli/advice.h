/* The commands that messages suggest. */
#pragma once

#include "cli/options.h"

/* Returns a command line for this program in backquotes, for the caller to free. It repeats the options
 * that chose the daemon, so that it acts on the same jobs. The caller must quote the arguments for a
 * shell. */
char *suggested_command(const Options *options, const char *format, ...) PRINTF_LIKE(2);

/* Without -t, iconv converts to the locale's encoding, which may be ASCII. */
#define UTF16_ADVICE "save it as UTF-8, or pass it through `iconv -f UTF-16 -t UTF-8`"
