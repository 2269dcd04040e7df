/* A rough reading of a handler's line that cannot be read as JSON, such as one with NaN in it.
 *
 * If the line is one whole object with the expected id, the handler is still in step with the daemon, and
 * only that job has to fail. Only strings and brackets are followed, so the line may have any size and
 * depth, and may be added in pieces. */
#pragma once

#include "base/buffer.h"

typedef enum OutlineState {
    OUTLINE_BEFORE_OBJECT,
    OUTLINE_IN_OBJECT,
    OUTLINE_IN_STRING,
    OUTLINE_AFTER_BACKSLASH,
    OUTLINE_AFTER_OBJECT,
    OUTLINE_BROKEN, /* something stands before or after the object */
} OutlineState;

/* All zeros is an empty line. */
typedef struct Outline {
    OutlineState state;
    int64_t size, depth;
    char member[32]; /* how the object's current member begins, without white space */
    size_t member_size;
    int64_t id, id_count;
} Outline;

void outline_add(Outline *outline, Slice part);

/* The id in the line, if the line is one whole object with one id; or else 0. */
int64_t outline_job(const Outline *outline);
