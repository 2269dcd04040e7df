/* Picks figures out of the text of /proc and of cgroup files. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* The number after the first `key`, or 0. */
static inline int64_t number_after(const char *text, const char *key) {
    const char *found = strstr(text, key);

    return found ? strtoll(found + strlen(key), nullptr, 10) : 0;
}
