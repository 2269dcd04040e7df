/* Fuzzes socket messages. A message that loads must load the same after it is written out, and the scanner
 * must accept all valid JSON. */
#include "fuzz.h"
#include "proto/bytes.h"
#include "proto/varlink.h"

static bool rewrite(Slice text, Buffer *out) {
    Loading loading = {.values_max = 10000};
    json_auto_t *value = load_json(text, &loading);
    AUTO_FREE char *problem = loading.problem;
    AUTO_BUFFER Buffer bytes = {};

    REQUIRE(value || problem);
    bytes_from_json(value, &bytes);
    if (value)
        add_json(out, value);
    return value;
}

static void check_scanner(Slice text) {
    json_auto_t *value =
        text.size <= JSON_DEPTH_MAX ? json_loadb(text.data, text.size, JSON_DECODE_ANY, nullptr) : nullptr;
    AUTO_BUFFER Buffer line = {};
    AUTO_FREE char *problem = add_checked_json(&line, text);
    json_auto_t *again = json_loadb(buffer_text(&line), line.size, JSON_DECODE_ANY, nullptr);

    REQUIRE(!value || (!problem && json_equal(value, again)));
    REQUIRE(!strchr(buffer_text(&line), '\n'));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(inbox_clear) Inbox inbox = {.bytes = buffer_copy_of(data, size)};
    Slice text = {};

    buffer_add_char(&inbox.bytes, '\0');
    while ((text.data = inbox_next(&inbox, &text.size))) {
        AUTO_BUFFER Buffer first = {};
        AUTO_BUFFER Buffer second = {};
        if (rewrite(text, &first))
            REQUIRE(rewrite(slice_of(&first), &second) && streq(buffer_text(&first), buffer_text(&second)));
        check_scanner(text);
    }
    return 0;
}
