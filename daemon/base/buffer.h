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
void buffer_add_number(Buffer *buffer, int64_t number); /* not negative; in a tenth of printf()'s time */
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

/* Replaces one byte with another from an offset on, and returns how often. */
int64_t buffer_replace(Buffer *buffer, size_t from, char old, char new);

/* Bytes that belong to someone else. */
typedef struct Slice {
    const char *data;
    size_t size;
} Slice;

static inline Slice slice_of(const Buffer *buffer) {
    return (Slice){buffer_text(buffer), buffer->size};
}

static inline Slice slice_of_text(const char *text) {
    return (Slice){text, strlen(text)};
}

static inline bool slice_is(Slice slice, const char *text) {
    return slice.size == strlen(text) && memcmp(slice.data, text, slice.size) == 0;
}

/* Takes lines off its front, as far as there are whole ones. */
Slice slice_take_lines(Slice *slice, int64_t count);

/* FNV-1a. The store holds such hashes. */
uint64_t buffer_hash(const Buffer *buffer);
uint64_t hash_more(uint64_t hash, const char *data, size_t size);

/* Empties the buffer into a string for the caller to free. */
char *buffer_release(Buffer *buffer);
