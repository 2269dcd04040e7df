/* A set of positive ids. Ids mostly come in consecutive runs, so the set holds sorted ranges: a million
 * consecutive ids take a single range. All zeros is an empty set. */
#pragma once

#include "base/array.h"

typedef struct IdRange {
    int64_t first, last;
} IdRange;

static inline int64_t idrange_size(IdRange range) {
    return range.last - range.first + 1;
}

/* Returns the intersection. If the ranges do not overlap, the result's `first` is greater than its `last`. */
static inline IdRange idrange_overlap(IdRange a, IdRange b) {
    return (IdRange){MAX(a.first, b.first), MIN(a.last, b.last)};
}

typedef struct IdSet {
    IdRange *ranges;
    size_t range_count, capacity;
    int64_t size; /* the number of ids */
} IdSet;

/* The largest id that every JSON reader holds exactly. */
constexpr int64_t ID_MAX = (INT64_C(1) << 53) - 1;

#define AUTO_IDSET CLEANUP(idset_free)

void idset_free(IdSet *set);

/* Takes constant time when ids come in rising order. */
void idset_add(IdSet *set, int64_t id);
void idset_add_range(IdSet *set, IdRange range);

void idset_remove(IdSet *set, int64_t id);
IdSet idset_copy(const IdSet *set);

/* To build a set from ids that come in any order, gather them in a RangeArray and then call
 * idset_of_ranges(), which sorts them once and frees the array. */
typedef ARRAY_OF(IdRange) RangeArray;
void ranges_add(RangeArray *ranges, IdRange range);
void ranges_add_set(RangeArray *ranges, const IdSet *set);
IdSet idset_of_ranges(RangeArray *ranges);

/* Returns the range from the least member to the greatest. The set must not be empty. */
static inline IdRange idset_bounds(const IdSet *set) {
    return (IdRange){set->ranges[0].first, set->ranges[set->range_count - 1].last};
}

bool idset_overlaps(const IdSet *set, IdRange range);
bool idset_contains(const IdSet *set, int64_t id);

/* The range that holds `id`, or else the next one; NULL if there is none. */
const IdRange *idset_range_from(const IdSet *set, int64_t id);

/* The least member that is at least `id`, or 0. */
int64_t idset_from(const IdSet *set, int64_t id);

#define FOR_EACH_RANGE(range, set)                                                                           \
    for (const IdRange *range = idset_range_from(set, 1); range;                                             \
         range = idset_range_from(set, range->last + 1))

#define FOR_EACH_ID(id, set) for (int64_t id = idset_from(set, 1); id; id = idset_from(set, id + 1))
