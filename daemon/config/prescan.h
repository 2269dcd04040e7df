/* Making the text of a configuration file safe for libconfig.
 *
 * libconfig silently misreads some files: it drops everything after an unclosed comment or quote, wraps
 * large numbers, joins strings where a comma was forgotten, and exits the process on some includes. It
 * also refuses harmless things, such as a byte order mark. One pass over the text reports the former and
 * removes the latter. */
#pragma once

#include "base/buffer.h"

/* A mistake in the file. The caller frees the message. Line 0 stands for the whole file. */
typedef struct ConfigError {
    int line;
    char *message;
} ConfigError;

/* Records a mistake, unless one has been recorded already. Always returns false. */
bool config_fail(ConfigError *error, int line, const char *format, ...) PRINTF_LIKE(3);

/* Checks the text and edits it in place. Line numbers do not change. */
bool prescan_prepare(Buffer *text, ConfigError *error);

/* Records a more helpful message for a line on which libconfig reports only "syntax error". */
void prescan_explain(const Buffer *text, int line, ConfigError *error);
