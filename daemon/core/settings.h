/* What wpd.conf says, with the defaults filled in. */
#pragma once

#include "base/buffer.h"
#include "base/units.h"

#define DEFAULT_POOL "default"
#define UNLIMITED INT64_MAX

typedef enum QueueKind {
    QUEUE_BOUNDED,
    QUEUE_UNBOUNDED,
    QUEUE_HANDOFF,
} QueueKind;

typedef enum FullPolicy {
    FULL_REJECT,
    FULL_BLOCK,
    FULL_CALLER_RUNS,
    FULL_DROP_OLDEST,
} FullPolicy;

/* The settings of a pool that are plain values, and so can be copied. */
typedef struct PoolLimits {
    int64_t min_workers, max_workers;
    QueueKind queue;
    FullPolicy on_full;
    int64_t queue_size;
    Usec idle_timeout, kill_timeout, job_timeout, stall_timeout;
    int64_t log_max;
} PoolLimits;

typedef struct PoolSettings {
    char *name;
    PoolLimits limits;
    Buffer need; /* words, as need_parse() takes them */
} PoolSettings;

typedef struct Slots {
    int64_t count;
    Buffer names; /* words; empty if the slots are only counted */
} Slots;

typedef struct ResourceSettings {
    char *name;
    Slots slots;
    char *env; /* or NULL */
} ResourceSettings;

typedef struct Settings {
    int64_t max_total_workers;
    Usec stop_timeout;
    PoolSettings *pools;
    ResourceSettings *resources;
    size_t pool_count, resource_count;
} Settings;

const PoolSettings *settings_find_pool(const Settings *settings, const char *name);
const ResourceSettings *settings_find_resource(const Settings *settings, const char *name);
void settings_free(Settings *settings);

/* Takes "NAME" or "NAME=N". Returns the name, for the caller to free, or NULL if it is neither. */
char *need_parse(const char *word, int64_t *count);
