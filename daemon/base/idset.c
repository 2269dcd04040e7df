/* Keeps a set's ranges sorted in one array, merges those that touch, and finds them by binary search. */
#include "base/idset.h"

void idset_free(IdSet *set) {
    free(set->ranges);
    *set = (IdSet){};
}

/* Returns the index of the first range that ends at or after `id`, or `range_count` if there is none. */
static size_t index_from(const IdSet *set, int64_t id) {
    size_t low = 0, high = set->range_count;

    if (high > 0 && set->ranges[high - 1].last < id)
        return high;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (set->ranges[middle].last < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Replaces the set's ranges from index `first` up to, but not including, `end` with `count` new ones. */
static void splice(IdSet *set, size_t first, size_t end, const IdRange *ranges, size_t count) {
    if (set->range_count + count > set->capacity) {
        set->capacity = 2 * set->capacity + count;
        set->ranges = xreallocarray(set->ranges, set->capacity, sizeof(IdRange));
    }
    for (size_t i = first; i < end; i++)
        set->size -= idrange_size(set->ranges[i]);
    if (first + count != end)
        memmove(&set->ranges[first + count], &set->ranges[end], (set->range_count - end) * sizeof(IdRange));
    for (size_t i = 0; i < count; i++)
        set->size += idrange_size(set->ranges[first + i] = ranges[i]);
    set->range_count += count - (end - first);
}

void idset_add_range(IdSet *set, IdRange range) {
    size_t first = index_from(set, range.first - 1), end = first;

    if (range.first > range.last)
        return;
    for (; end < set->range_count && set->ranges[end].first <= range.last + 1; end++)
        range = (IdRange){MIN(range.first, set->ranges[end].first), MAX(range.last, set->ranges[end].last)};
    splice(set, first, end, &range, 1);
}

void idset_add(IdSet *set, int64_t id) {
    idset_add_range(set, (IdRange){id, id});
}

void idset_remove(IdSet *set, int64_t id) {
    size_t index = index_from(set, id), count = 0;
    IdRange rest[2];

    if (!idset_contains(set, id))
        return;
    if (set->ranges[index].first < id)
        rest[count++] = (IdRange){set->ranges[index].first, id - 1};
    if (set->ranges[index].last > id)
        rest[count++] = (IdRange){id + 1, set->ranges[index].last};
    splice(set, index, index + 1, rest, count);
}

static int compare_ranges(const void *a, const void *b) {
    return COMPARE(((const IdRange *)a)->first, ((const IdRange *)b)->first);
}

IdSet idset_of_ranges(RangeArray *ranges) {
    IdSet set = {};

    ARRAY_SORT(ranges, compare_ranges);
    ARRAY_FOR_EACH(range, ranges)
        idset_add_range(&set, *range);
    ARRAY_FREE(ranges);
    return set;
}

void ranges_add(RangeArray *ranges, IdRange range) {
    IdRange *last = ARRAY_LAST(ranges);

    if (last && last->last == range.first - 1)
        last->last = range.last;
    else
        ARRAY_ADD(ranges, range);
}

void ranges_add_set(RangeArray *ranges, const IdSet *set) {
    for (size_t i = 0; i < set->range_count; i++)
        ARRAY_ADD(ranges, set->ranges[i]);
}

IdSet idset_copy(const IdSet *set) {
    IdSet copy = {};

    splice(&copy, 0, 0, set->ranges, set->range_count);
    return copy;
}

const IdRange *idset_range_from(const IdSet *set, int64_t id) {
    size_t index = index_from(set, id);

    return index < set->range_count ? &set->ranges[index] : nullptr;
}

int64_t idset_from(const IdSet *set, int64_t id) {
    const IdRange *range = idset_range_from(set, id);

    return range ? MAX(range->first, id) : 0;
}

bool idset_overlaps(const IdSet *set, IdRange range) {
    const IdRange *next = idset_range_from(set, range.first);

    return next && next->first <= range.last;
}

bool idset_contains(const IdSet *set, int64_t id) {
    return idset_overlaps(set, (IdRange){id, id});
}
