/* What wpd.conf says, with the defaults filled in. The types are here and not in config/, so that every
 * layer can use them without depending on the parser. */
#pragma once

#include "base/account.h"
#include "base/units.h"
#include "base/words.h"
#include "core/state.h"

#define DEFAULT_POOL "default"
#define HOOK_POOL "on-end" /* runs the scripts of --on-end, and takes no other jobs */
constexpr int64_t UNLIMITED = INT64_MAX;

/* A default that depends on the machine or on other settings. */
constexpr int DERIVED = -1;

constexpr int PREFETCH_AUTO = 0;
constexpr int WORKERS_AUTO = -2;
constexpr Usec DEFAULT_KILL_TIMEOUT = 10 * SECOND;
constexpr int RETRIES_MAX = 10000;
constexpr Usec RETRY_AFTER_MAX = 7 * DAY;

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

/* What the kernel enforces on each job. UNLIMITED stands for unset. */
typedef struct JobLimits {
    int64_t memory_max, cpu_max /* in percent */, tasks_max, nice;
} JobLimits;

/* At most `count` starts in any `period`. A count of 0 is no limit. */
typedef struct Rate {
    int64_t count;
    Usec period;
} Rate;

typedef enum Controller {
    CONTROLLER_CPU,
    CONTROLLER_MEMORY,
    CONTROLLER_PIDS,
    CONTROLLER_COUNT,
} Controller;

const char *controller_name(Controller controller);

/* What this daemon is able to enforce. */
typedef struct Host {
    unsigned controllers;  /* a bit for each */
    const char *no_cgroup; /* why it has no cgroup at all, or NULL */
    int nice_min;
    uid_t user; /* that it runs as */
} Host;

/* The settings of a pool that are plain values, and so can be copied. */
typedef struct PoolLimits {
    int64_t min_workers, max_workers; /* the second may be WORKERS_AUTO */
    QueueKind queue;
    FullPolicy on_full;
    int64_t queue_size;
    Usec idle_timeout, kill_timeout, job_timeout, stall_timeout;
    int64_t log_max;
    JobLimits job;
    Rate rate;
    int64_t group_limit;
    int64_t retries, keep_max;
    Usec retry_delay;
    Usec keep; /* DERIVED if it is not set */

    Usec results_kept; /* unless `keep` is set: how long a payload that succeeded is kept */

    JobKind kind;
    int64_t max_jobs, prefetch, concurrency;
    Usec start_timeout;

    int64_t auto_max_workers;
} PoolLimits;

typedef struct HandlerSettings {
    Words words, environment;
    char *user, *directory; /* or NULL */
    Account account;        /* of `user`, or else the daemon's own */
} HandlerSettings;

typedef struct PoolSettings {
    char *name;
    PoolLimits limits;
    Words need;  /* as need_parse() takes them */
    Words allow; /* empty for everyone, or only a handler's user */
    ARRAY_OF(uid_t) allowed_users;
    GroupArray allowed_groups;
    bool allows_everyone;
    HandlerSettings handler;
} PoolSettings;

typedef struct Slots {
    int64_t count;
    Words names; /* empty if the slots are only counted */
} Slots;

typedef struct ResourceSettings {
    char *name;
    Slots slots;
    char *env; /* or NULL */
} ResourceSettings;

typedef struct Settings {
    int64_t max_total_workers;
    Usec stop_timeout;
    char *admin_group; /* or NULL */
    gid_t admin_gid;
    int64_t user_storage_max;
    PoolSettings *pools;
    ResourceSettings *resources;
    size_t pool_count, resource_count;
} Settings;

const PoolSettings *settings_find_pool(const Settings *settings, const char *name);
const ResourceSettings *settings_find_resource(const Settings *settings, const char *name);
void settings_free(Settings *settings);

bool pool_allows(const PoolSettings *pool, const Identity *submitter);

/* Takes "NAME" or "NAME=N". Returns the name, for the caller to free, or NULL if it is neither. */
char *need_parse(const char *word, int64_t *count);
