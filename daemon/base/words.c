/* Builds, searches and joins lists of NUL-terminated strings. */
#include "base/words.h"

void words_free(Words *words) {
    buffer_free(&words->bytes);
}

void words_add(Words *words, const char *word) {
    buffer_add(&words->bytes, word, strlen(word) + 1);
}

void words_add_all(Words *words, const Words *more) {
    buffer_add(&words->bytes, more->bytes.data, more->bytes.size);
}

void words_printf(Words *words, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&words->bytes, format, arguments);
    va_end(arguments);
    buffer_add_char(&words->bytes, '\0');
}

bool words_contain(const Words *words, const char *word) {
    FOR_EACH_WORD(other, words)
        if (streq(word, other))
            return true;
    return false;
}

void buffer_add_joined(Buffer *out, const Words *words, const char *separator) {
    FOR_EACH_WORD(word, words) {
        buffer_add_text(out, word == words_first(words) ? "" : separator);
        buffer_add_text(out, word);
    }
}
