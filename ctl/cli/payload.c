/* Reads the value of --payload, and checks that it is JSON. */
#include "cli/payload.h"

#include <errno.h>
#include <sysexits.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "cli/advice.h"
#include "proto/varlink.h"
#include "view/terminal.h"

json_t *read_payload(const char *argument) {
    AUTO_BUFFER Buffer input = {};
    AUTO_BUFFER Buffer payload = {};
    bool from_input = streq(argument, "-");
    int r = from_input ? read_to_end(STDIN_FILENO, CALL_SIZE_MAX, &input) : 0;

    if (r < 0)
        die(EX_DATAERR, "cannot read the payload: %s",
            r == -EFBIG ? "it is longer than 16 MiB" : strerrordesc_np(-r));

    Slice text = from_input ? slice_of(&input) : slice_of_text(argument);
    if (is_utf16(text))
        die(EX_DATAERR, "the payload is UTF-16; " UTF16_ADVICE);

    AUTO_FREE char *problem = add_checked_json(&payload, without_byte_order_mark(text));
    if (problem)
        die(EX_DATAERR, "the payload is refused as JSON: %s%s", problem,
            from_input || strpbrk(argument, "\"{[")
                ? ""
                : "; a string needs its own quotes, as in --payload '\"a.png\"'");
    return verbatim_new(slice_of(&payload));
}
