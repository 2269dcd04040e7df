/* A growable array of any type. All zeros is an empty array.
 *
 *     typedef ARRAY_OF(Usage) UsageArray;
 *
 * The macros take a pointer to the array, and may evaluate it more than once. */
#pragma once

#include "base/buffer.h"

#define ARRAY_OF(Type)                                                                                       \
    struct {                                                                                                 \
        Type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }

#define ARRAY_ITEM_SIZE(array) sizeof(typeof(*(array)->items))

/* Makes room for `more` items, and returns where they go. It does not change the count. */
#define ARRAY_RESERVE(array, more)                                                                           \
    ((array)->items =                                                                                        \
         array_grow((array)->items, &(array)->capacity, (array)->count + (more), ARRAY_ITEM_SIZE(array)),    \
     (array)->items + (array)->count)

/* The arguments after `array` are one value, which may be a compound literal. */
#define ARRAY_ADD(array, ...) (*ARRAY_RESERVE(array, 1) = (__VA_ARGS__), (void)(array)->count++)

/* ARRAY_BYTES() gives the items as a Slice. ARRAY_ADD_BYTES() appends the items that such a Slice holds. */
#define ARRAY_BYTES(array)                                                                                   \
    ((Slice){(array)->items ? (const char *)(array)->items : "", (array)->count * ARRAY_ITEM_SIZE(array)})
#define ARRAY_ADD_BYTES(array, bytes)                                                                        \
    do {                                                                                                     \
        Slice added = (bytes);                                                                               \
        size_t added_count = added.size / ARRAY_ITEM_SIZE(array);                                            \
        if (added_count > 0)                                                                                 \
            memcpy(ARRAY_RESERVE(array, added_count), added.data, added_count * ARRAY_ITEM_SIZE(array));     \
        (array)->count += added_count;                                                                       \
    } while (0)

/* A pointer to the last item, or NULL if the array is empty. */
#define ARRAY_LAST(array) ((array)->count > 0 ? &(array)->items[(array)->count - 1] : nullptr)

#define ARRAY_SORT(array, compare)                                                                           \
    ((array)->count > 1 ? qsort((array)->items, (array)->count, ARRAY_ITEM_SIZE(array), compare) : (void)0)

#define ARRAY_FREE(array) free((void *)TAKE(*(array)).items)

/* `item` points to each element in turn. The body may not add to the array. */
#define ARRAY_FOR_EACH(item, array)                                                                          \
    for (auto item = (array)->items; item && item < (array)->items + (array)->count; item++)

static inline void *array_grow(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (items && needed <= *capacity)
        return items;
    *capacity = MAX(MAX(needed, 2 * *capacity), 4);
    return xreallocarray(items, *capacity, item_size);
}
