/* Builds the command lines that messages suggest. */
#include "cli/advice.h"

#include <errno.h>

#include "base/text.h"

char *suggested_command(const Options *options, const char *format, ...) {
    Buffer command = {};
    va_list arguments;

    buffer_printf(&command, "`%s ", program_invocation_short_name);
    if (options->socket) {
        AUTO_FREE char *socket = quoted(options->socket);
        buffer_printf(&command, "--socket %s ", socket);
    }
    buffer_add_text(&command, options->user ? "--user " : options->system ? "--system " : "");
    va_start(arguments, format);
    buffer_vprintf(&command, format, arguments);
    va_end(arguments);
    buffer_add_char(&command, '`');
    return buffer_release(&command);
}
