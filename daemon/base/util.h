/* Small helpers that all the code uses: allocation that cannot fail, cleanup at the end of a scope, and a few
 * macros and string tests. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

constexpr int64_t KIB = 1024;
constexpr int64_t MIB = 1024 * KIB;

/* The structure that embeds `pointer` as its `member`. */
#define container_of(pointer, Type, member) ((Type *)((char *)(pointer) - offsetof(Type, member)))
#define container_of_or_null(pointer, Type, member)                                                          \
    ((Type *)container_or_null(pointer, offsetof(Type, member)))

static inline void *container_or_null(const void *member, size_t offset) {
    return member ? (char *)member - offset : nullptr;
}

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_and_clear)

/* Moves a pointer or a structure out of a variable and leaves zeros behind. */
#define TAKE(variable)                                                                                       \
    ({                                                                                                       \
        auto taken = (variable);                                                                             \
        memset(&(variable), 0, sizeof(typeof(taken)));                                                       \
        taken;                                                                                               \
    })

/* The allocation functions end the process when memory runs out. Everything that the daemon has acknowledged
 * is already on disk, so a restart recovers it and callers need no error path of their own. */
#define NEW(Type) ((Type *)xcalloc(1, sizeof(Type)))
[[nodiscard, gnu::returns_nonnull]] void *xmalloc(size_t size);
[[nodiscard, gnu::returns_nonnull]] void *xcalloc(size_t count, size_t size);
[[nodiscard, gnu::returns_nonnull]] void *xreallocarray(void *memory, size_t count, size_t size);
[[nodiscard, gnu::returns_nonnull]] char *xasprintf(const char *format, ...) PRINTF_LIKE(1);
char *xstrdup(const char *text); /* returns NULL if `text` is NULL */

/* Makes malloc() keep large freed blocks for reuse instead of returning them to the kernel. Otherwise a
 * quarter of the time spent on large payloads goes on faulting in fresh pages. */
void reuse_large_allocations();

void free_and_clear(void *pointer_to_pointer);

static inline bool streq(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}
