/* Allocation functions that exit when memory runs out, and the tuning of malloc(). */
#include "base/util.h"

#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <sysexits.h>
#include <unistd.h>

static void *allocated(void *memory) {
    if (!memory) {
        fprintf(stderr, "%s: out of memory\n", program_invocation_short_name);
        _exit(EX_OSERR);
    }
    return memory;
}

void *xmalloc(size_t size) {
    return allocated(malloc(size));
}

void *xcalloc(size_t count, size_t size) {
    return allocated(calloc(count, size));
}

void *xreallocarray(void *memory, size_t count, size_t size) {
    return allocated(reallocarray(memory, MAX(count, 1), size));
}

char *xasprintf(const char *format, ...) {
    char *text = nullptr;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return allocated(length < 0 ? nullptr : text);
}

char *xstrdup(const char *text) {
    return text ? allocated(strdup(text)) : nullptr;
}

void reuse_large_allocations() {
    mallopt(M_MMAP_THRESHOLD, 4 * MIB);
    mallopt(M_TRIM_THRESHOLD, 16 * MIB);
}

void free_and_clear(void *pointer_to_pointer) {
    void **pointer = pointer_to_pointer;

    free(*pointer);
    *pointer = nullptr;
}
