/* Checks the type and range of each parameter, and records the first mistake in the Call. */
#include "control/params.h"

#include <inttypes.h>

#include "proto/bytes.h"
#include "proto/message.h"

void params_complain(Call *call, const char *name, const char *format, ...) {
    Buffer complaint = {};
    va_list arguments;

    if (call->bad_parameter)
        return;
    va_start(arguments, format);
    buffer_vprintf(&complaint, format, arguments);
    va_end(arguments);
    call->bad_parameter = xstrdup(name);
    call->complaint = buffer_release(&complaint);
}

bool params_has(const Call *call, const char *name) {
    const json_t *value = json_object_get(call->parameters, name);

    return value && !json_is_null(value);
}

void params_require(Call *call, const char *name) {
    if (!params_has(call, name))
        params_complain(call, name, "%s is missing", name);
}

static const json_t *take(Call *call, const char *name) {
    json_object_del(call->unread, name);
    return params_has(call, name) ? json_object_get(call->parameters, name) : nullptr;
}

bool params_bool(Call *call, const char *name) {
    const json_t *value = take(call, name);

    if (value && !json_is_boolean(value))
        params_complain(call, name, "%s must be true or false", name);
    return json_is_true(value);
}

int64_t params_integer(Call *call, const char *name, int64_t min, int64_t max, int64_t fallback) {
    const json_t *value = take(call, name);

    if (json_is_integer(value) && json_integer_value(value) >= min && json_integer_value(value) <= max)
        return json_integer_value(value);
    if (value)
        params_complain(call, name, "%s must be a whole number from %" PRId64 " to %" PRId64, name, min, max);
    return fallback;
}

const char *params_text(Call *call, const char *name) {
    const json_t *value = take(call, name);

    if (json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value))
        return json_string_value(value);
    if (value)
        params_complain(call, name, "%s must be UTF-8 text", name);
    return nullptr;
}

const json_t *params_array(Call *call, const char *name) {
    const json_t *value = take(call, name);

    if (value && !json_is_array(value))
        params_complain(call, name, "%s must be an array", name);
    return json_is_array(value) ? value : nullptr;
}

static int64_t id_at(const json_t *element, size_t index) {
    return json_integer_value(json_array_size(element) == 2 ? json_array_get(element, index) : element);
}

IdSet params_ids(Call *call, const char *name) {
    const json_t *array = params_array(call, name);
    RangeArray ranges = {};

    for (size_t i = 0; i < json_array_size(array); i++) {
        IdRange range = {id_at(json_array_get(array, i), 0), id_at(json_array_get(array, i), 1)};
        if (range.first < 1 || range.first > range.last || range.last > ID_MAX)
            params_complain(call, name, "%s must be job ids", name);
        else
            ranges_add(&ranges, range);
    }
    return idset_of_ranges(&ranges);
}

Slice params_verbatim(Call *call, const char *name) {
    const json_t *value = take(call, name);
    Slice text = verbatim_text(value);

    if (value && !text.data)
        params_complain(call, name, "%s must be an array, and its name have no escapes", name);
    return text;
}

static void add_word(Call *call, const char *name, const json_t *value, Words *words) {
    size_t start = words->bytes.size;

    if (!bytes_from_json(value, &words->bytes))
        params_complain(call, name, "%s takes strings, or {\"base64\": \"...\"}", name);
    else if (strlen(words_first(words) + start) != words->bytes.size - start)
        params_complain(call, name, "%s cannot hold a NUL", name);
    else if (words->bytes.size - start > WORD_SIZE_MAX)
        params_complain(call, name, "a word of %s is longer than the kernel's limit of 128 KiB", name);
    buffer_add_char(&words->bytes, '\0');
}

char *params_bytes(Call *call, const char *name, const char *fallback) {
    const json_t *value = take(call, name);
    Words word = {};

    if (!value)
        return xstrdup(fallback);
    add_word(call, name, value, &word);
    return buffer_release(&word.bytes);
}

int64_t params_words(Call *call, const char *name, Words *words) {
    const json_t *array = params_array(call, name);

    for (size_t i = 0; i < json_array_size(array); i++)
        add_word(call, name, json_array_get(array, i), words);
    return (int64_t)json_array_size(array);
}

bool params_accept(Call *call) {
    const char *unknown = json_object_iter_key(json_object_iter(call->unread));

    if (unknown)
        params_complain(call, unknown, "%s has no parameter %s", call->method, unknown);
    if (!call->bad_parameter)
        return true;
    call_fail_with(call, "org.varlink.service.InvalidParameter",
                   json_pack("{ss ss}", "parameter", call->bad_parameter, "message", call->complaint));
    return false;
}
