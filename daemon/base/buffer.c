/* Growable byte buffers. The capacity at least doubles when it grows, so appending takes amortized constant
 * time. */
#include "base/buffer.h"

#include <stdio.h>

void buffer_free(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){};
}

char *buffer_reserve(Buffer *buffer, size_t size) {
    size_t needed = buffer->size + size + 1;

    if (needed > buffer->capacity) {
        buffer->capacity = MAX(needed, 2 * buffer->capacity);
        buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
        buffer->data[buffer->size] = '\0';
    }
    return buffer->data + buffer->size;
}

void buffer_resize(Buffer *buffer, size_t size) {
    buffer->size = size;
    if (buffer->data)
        buffer->data[size] = '\0';
}

void buffer_add(Buffer *buffer, const void *data, size_t size) {
    if (size == 0)
        return;
    memcpy(buffer_reserve(buffer, size), data, size);
    buffer_resize(buffer, buffer->size + size);
}

void buffer_add_char(Buffer *buffer, char c) {
    buffer_add(buffer, &c, 1);
}

void buffer_add_text(Buffer *buffer, const char *text) {
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_number(Buffer *buffer, int64_t number) {
    char digits[20], *first = digits + sizeof digits;

    do
        *--first = (char)('0' + number % 10);
    while ((number /= 10) > 0);
    buffer_add(buffer, first, (size_t)(digits + sizeof digits - first));
}

uint64_t hash_more(uint64_t hash, const char *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)data[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t buffer_hash(const Buffer *buffer) {
    return hash_more(UINT64_C(0xcbf29ce484222325), buffer->data, buffer->size);
}

void buffer_vprintf(Buffer *buffer, const char *format, va_list arguments) {
    va_list again;

    va_copy(again, arguments);
    size_t length = (size_t)vsnprintf(nullptr, 0, format, again);
    va_end(again);
    vsnprintf(buffer_reserve(buffer, length), length + 1, format, arguments);
    buffer->size += length;
}

void buffer_printf(Buffer *buffer, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

void buffer_drop_front(Buffer *buffer, size_t size) {
    if (size == 0)
        return;
    memmove(buffer->data, buffer->data + size, buffer->size - size);
    buffer_resize(buffer, buffer->size - size);
}

char *buffer_release(Buffer *buffer) {
    buffer_reserve(buffer, 0);
    return TAKE(*buffer).data;
}

int64_t buffer_replace(Buffer *buffer, size_t from, char old, char new) {
    int64_t count = 0;

    for (char *found; from < buffer->size && (found = memchr(buffer->data + from, old, buffer->size - from));
         count++) {
        *found = new;
        from = (size_t)(found - buffer->data) + 1;
    }
    return count;
}

Slice slice_take_lines(Slice *slice, int64_t count) {
    const char *first = slice->data;

    for (const char *end; count > 0 && (end = memchr(slice->data, '\n', slice->size)); count--) {
        slice->size -= (size_t)(end + 1 - slice->data);
        slice->data = end + 1;
    }
    return (Slice){first, (size_t)(slice->data - first)};
}
