/* Several items as one string, for `map -n` and `-X`. A job has one item wherever it is stored or passed
 * on, and for such a job that is a bundle. Each item in it is its length, a colon and its bytes, as in
 * "1:a3:b c". Bundles are saved in the store, so the form must not change. */
#pragma once

#include "base/words.h"

constexpr int ITEMS_PER_JOB_MAX = 1000000;

void bundle_add(Buffer *bundle, const char *item);
int64_t bundle_count(const char *bundle);

/* Appends a word for each item. */
void bundle_split(Words *items, const char *bundle);
