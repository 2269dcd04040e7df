/* Checks a pool's handler settings, and sets the defaults that depend on whether the pool has a handler. */
#include "config/handler.h"

#include <errno.h>
#include <inttypes.h>

#include "config/value.h"

constexpr Usec JOB_TIMEOUT = 10 * MINUTE;
constexpr Usec RESULTS_KEPT = 30 * DAY;

static bool check_none_is_set(Place place) {
    for (const Setting *setting = pool_section.table; setting->name; setting++)
        if (setting->for_handlers && place_line(place, setting->name))
            return config_fail(
                place.error, place_line(place, setting->name),
                "%s is only for a pool with a handler; add handler = [\"program\"], or remove it",
                setting->name);
    return true;
}

static bool check_program(Place place, const HandlerSettings *handler) {
    const char *program = words_first(&handler->words);

    if (!*program || (strchr(program, ' ') && !strchr("/.", *program)))
        return config_fail(place.error, place_line(place, "handler"),
                           "handler is a program and its arguments, each a string of its own, as in "
                           "[\"python3\", \"/srv/app/work.py\"]");
    if (handler->directory && handler->directory[0] != '/')
        return config_fail(place.error, place_line(place, "directory"), "directory must be an absolute path");
    FOR_EACH_WORD(variable, &handler->environment)
        if (!strchr(variable, '=') || variable[0] == '=' || starts_with(variable, "WPD_"))
            return config_fail(
                place.error, place_line(place, "environment"),
                "environment takes \"NAME=VALUE\", with no name that begins with WPD_; not \"%.64s\"",
                variable);
    return true;
}

static bool resolve_user(Place place, const Host *host, HandlerSettings *handler) {
    int r = account_find(handler->user, &handler->account), line = place_line(place, "user");

    if (!handler->user && host->user == 0)
        return config_fail(place.error, place_line(place, "handler"),
                           "root's daemon has to be told whom to run a handler as; add user = \"NAME\"");
    if (r == -ENOENT)
        return config_fail(place.error, line, "there is no user %.64s", handler->user);
    if (r < 0)
        return config_fail(place.error, line, "cannot look up the user %.64s: %s", handler->user,
                           strerrordesc_np(-r));
    return host->user == 0 || handler->account.identity.uid == host->user ||
           config_fail(place.error, line,
                       "only root's daemon can run a handler as another user; remove user");
}

bool handler_complete_and_check(Place place, const Host *host, PoolSettings *pool) {
    PoolLimits *limits = &pool->limits;
    bool has_handler = place_line(place, "handler");

    limits->kind = has_handler ? KIND_PAYLOAD : KIND_COMMAND;
    limits->results_kept = has_handler ? RESULTS_KEPT : NEVER;
    pool->allows_everyone = !has_handler && words_are_empty(&pool->allow);
    if (limits->job_timeout == DERIVED)
        limits->job_timeout = has_handler ? JOB_TIMEOUT : NEVER;
    if (place_line(place, "allow") && words_are_empty(&pool->allow))
        return config_fail(place.error, place_line(place, "allow"),
                           "allow is empty; remove it to allow %s, or write [\"root\"]",
                           has_handler ? "the handler's user" : "everyone");
    if (!has_handler)
        return check_none_is_set(place);
    if (limits->on_full == FULL_CALLER_RUNS)
        return config_fail(place.error, place_line(place, "on_full"),
                           "a caller cannot run a payload, which needs the handler; use on_full = \"block\"");
    if (!check_program(place, &pool->handler) || !resolve_user(place, host, &pool->handler))
        return false;
    ARRAY_ADD(&pool->allowed_users, pool->handler.account.identity.uid);
    return true;
}

static int64_t slots_always_held(const PoolSettings *pool, const ResourceSettings *resource) {
    int64_t each = 0;

    FOR_EACH_WORD(word, &pool->need) {
        int64_t count = 0;
        AUTO_FREE char *name = need_parse(word, &count);
        each += name && streq(name, resource->name) ? count : 0;
    }
    return pool->limits.kind == KIND_PAYLOAD ? each * pool->limits.min_workers : 0;
}

bool handler_check_slots(Place place, const Settings *settings, const PoolSettings *pool) {
    for (size_t i = 0; i < settings->resource_count; i++) {
        const ResourceSettings *resource = &settings->resources[i];
        int64_t held = slots_always_held(pool, resource);
        for (const PoolSettings *earlier = settings->pools; held > 0 && earlier < pool; earlier++)
            held += slots_always_held(earlier, resource);
        if (held > resource->slots.count)
            return config_fail(place.error, place_line(place, "min_workers"),
                               "the handlers that min_workers asks for would hold %" PRId64
                               " slots of %s, which has %" PRId64,
                               held, resource->name, resource->slots.count);
    }
    return true;
}
