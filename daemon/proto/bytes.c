/* Converts between bytes and JSON values, and holds the base64 encoder and decoder. */
#include "proto/bytes.h"

#include "base/text.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static json_t *encode_base64(const unsigned char *data, size_t size) {
    AUTO_BUFFER Buffer text = {};
    size_t length = (size + 2) / 3 * 4;
    char *out = buffer_reserve(&text, length);

    for (size_t at = 0; at < size; at += 3) {
        size_t taken = MIN(size - at, 3);
        uint32_t bits = 0;
        for (size_t i = 0; i < 3; i++)
            bits = bits << 8 | (i < taken ? data[at + i] : 0);
        for (size_t i = 0; i < 4; i++)
            *out++ = (char)(i <= taken ? alphabet[bits >> (18 - 6 * i) & 63] : '=');
    }
    return json_stringn_nocheck(text.data, length);
}

static int digit_value(char digit) {
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    return digit == '+' ? 62 : digit == '/' ? 63 : -1;
}

static bool decode_base64(const char *text, size_t length, Buffer *into) {
    uint32_t bits = 0, held = 0;

    if (length % 4 != 0)
        return false;
    for (int padding = 0; padding < 2 && length > 0 && text[length - 1] == '='; padding++)
        length--;
    char *out = buffer_reserve(into, length);
    for (size_t at = 0; at < length; at++) {
        int value = digit_value(text[at]);
        if (value < 0)
            return false;
        bits = bits << 6 | (uint32_t)value;
        held += 6;
        if (held >= 8) {
            held -= 8;
            *out++ = (char)(bits >> held);
        }
    }
    buffer_resize(into, (size_t)(out - into->data));
    return true;
}

json_t *bytes_to_json(const char *data, size_t size) {
    if (is_text(data, size))
        return json_stringn_nocheck(size > 0 ? data : "", size);
    return json_pack("{so}", "base64", encode_base64((const unsigned char *)data, size));
}

json_t *string_to_json(const char *string) {
    return string ? bytes_to_json(string, strlen(string)) : json_null();
}

json_t *words_to_json(const Words *words) {
    json_t *array = json_array();

    FOR_EACH_WORD(word, words)
        json_array_append_new(array, string_to_json(word));
    return array;
}

bool bytes_from_json(const json_t *value, Buffer *into) {
    const json_t *encoded = json_object_get(value, "base64");

    if (json_is_string(value)) {
        buffer_add(into, json_string_value(value), json_string_length(value));
        return true;
    }
    return json_object_size(value) == 1 && json_is_string(encoded) &&
           decode_base64(json_string_value(encoded), json_string_length(encoded), into);
}
