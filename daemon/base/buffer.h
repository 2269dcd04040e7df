/* Buffer, a growable string of bytes, and Slice, a view of bytes that are owned elsewhere.
 *
 * All zeros is an empty buffer. A NUL always follows a buffer's contents and is not counted in `size`, so the
 * contents can also be used as a C string. */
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

/* `number` must not be negative. This takes a tenth of the time of buffer_printf(). */
void buffer_add_number(Buffer *buffer, int64_t number);

void buffer_printf(Buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Returns room for `size` more bytes. After filling it, call buffer_resize() with the new total size. */
char *buffer_reserve(Buffer *buffer, size_t size);
void buffer_resize(Buffer *buffer, size_t size);
void buffer_drop_front(Buffer *buffer, size_t size);

static inline const char *buffer_text(const Buffer *buffer) {
    return buffer->data ? buffer->data : "";
}

/* Replaces each byte `old` with `new`, starting at the offset `from`. Returns how many it replaced. */
int64_t buffer_replace(Buffer *buffer, size_t from, char old, char new);

/* A view of bytes that are owned elsewhere. */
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

/* Removes up to `count` complete lines from the front of `slice`, and returns them. */
Slice slice_take_lines(Slice *slice, int64_t count);

/* FNV-1a. hash_more() continues a hash with more bytes. These hashes are saved in the store, so the algorithm
 * must not change. */
uint64_t buffer_hash(const Buffer *buffer);
uint64_t hash_more(uint64_t hash, const char *data, size_t size);

/* Returns the contents as a string for the caller to free, and leaves the buffer empty. */
char *buffer_release(Buffer *buffer);
