/* Growable bytes. All zeros is an empty buffer. A NUL always follows the contents, outside `size`. */
#pragma once

#include <stdarg.h>

#include "base/util.h"

typedef struct Buffer {
    char *data;
    size_t size, capacity;
} Buffer;

#define AUTO_BUFFER CLEANUP(buffer_free)

void buffer_free(Buffer *buffer);
void buffer_add(Buffer *buffer, const void *data, size_t size);
void buffer_add_char(Buffer *buffer, char c);
void buffer_add_text(Buffer *buffer, const char *text);
void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Returns room for `size` more bytes. buffer_resize() then says how many there are in all. */
char *buffer_reserve(Buffer *buffer, size_t size);
void buffer_resize(Buffer *buffer, size_t size);
void buffer_drop_front(Buffer *buffer, size_t size);

static inline const char *buffer_text(const Buffer *buffer) {
    return buffer->data ? buffer->data : "";
}

/* FNV-1a. The store holds such hashes. */
uint64_t buffer_hash(const Buffer *buffer);

/* Empties the buffer into a string for the caller to free. */
char *buffer_release(Buffer *buffer);

/* A list of words, such as arguments or an environment, is a buffer in which each ends in NUL. */
void buffer_add_word(Buffer *words, const char *word);
void buffer_add_joined(Buffer *out, const Buffer *words, const char *separator);

/* The longest word that the kernel passes to a program. */
#define WORD_SIZE_MAX (128 * KIB - 1)

#define FOR_EACH_WORD(word, words)                                                                           \
    for (const char *word = buffer_text(words); word < buffer_text(words) + (words)->size;                   \
         word += strlen(word) + 1)
