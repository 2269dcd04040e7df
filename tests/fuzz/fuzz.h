/* What the libFuzzer targets share. Each checks a property too, beside not crashing. */
#pragma once

#include "base/buffer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : abort())

static inline Buffer buffer_copy_of(const uint8_t *data, size_t size) {
    Buffer copy = {};

    buffer_add(&copy, size > 0 ? (const char *)data : "", size);
    return copy;
}
