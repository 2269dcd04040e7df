/* A list of strings, such as a command's arguments or an environment. All zeros is an empty list.
 *
 * The words lie one after another, each ending in NUL. That is the form in which the kernel, the store and
 * the runner take them, so they can be passed on without a copy. */
#pragma once

#include "base/buffer.h"

typedef struct Words {
    Buffer bytes;
} Words;

#define AUTO_WORDS CLEANUP(words_free)

/* The longest word that the kernel passes to a program. */
constexpr int64_t WORD_SIZE_MAX = 128 * KIB - 1;

void words_free(Words *words);
void words_add(Words *words, const char *word);
void words_add_all(Words *words, const Words *more);
void words_printf(Words *words, const char *format, ...) PRINTF_LIKE(2); /* adds one word */
bool words_contain(const Words *words, const char *word);
void buffer_add_joined(Buffer *out, const Words *words, const char *separator);

static inline bool words_are_empty(const Words *words) {
    return words->bytes.size == 0;
}

static inline bool words_equal(const Words *a, const Words *b) {
    return a->bytes.size == b->bytes.size &&
           (words_are_empty(a) || memcmp(a->bytes.data, b->bytes.data, a->bytes.size) == 0);
}

/* Returns the first word, or an empty string if there are no words. */
static inline const char *words_first(const Words *words) {
    return buffer_text(&words->bytes);
}

#define FOR_EACH_WORD(word, words)                                                                           \
    for (const char *word = words_first(words); word < words_first(words) + (words)->bytes.size;             \
         word += strlen(word) + 1)
