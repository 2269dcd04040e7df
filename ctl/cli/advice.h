/* The commands that messages suggest. */
#pragma once

#include "cli/options.h"

/* This program with the given arguments, in backquotes, for the caller to free. It has the options that chose
 * the daemon, or it would act on another daemon's jobs. The arguments must be quoted for a shell. */
char *suggested_command(const Options *options, const char *format, ...) PRINTF_LIKE(2);

/* Without -t, iconv converts to the locale's encoding, which may be ASCII. */
#define UTF16_ADVICE "save it as UTF-8, or pass it through `iconv -f UTF-16 -t UTF-8`"
