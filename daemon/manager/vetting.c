/* Words each reason for which a pool refuses a job. */
#include "manager/vetting.h"

#include <inttypes.h>

#include "base/text.h"

#define REFUSAL(error, ...) ((Refusal){error, xasprintf(__VA_ARGS__)})

Refusal vet_right_to_pool(const Settings *settings, const char *config, const char *pool,
                          const Identity *user) {
    const PoolSettings *found = settings_find_pool(settings, pool);

    if (!found)
        return REFUSAL(ERROR_NO_SUCH_POOL, "pool %s is no longer in %s; put it back to use it", pool, config);
    if (user->uid != 0 && !pool_allows(found, user))
        return REFUSAL(ERROR_NOT_ALLOWED, "pool %s is only for %sthose in its `allow` list in %s", pool,
                       found->limits.kind == KIND_PAYLOAD ? "its handler's user and " : "", config);
    return (Refusal){};
}

static Refusal vet_need(const Settings *settings, const char *config, const char *word) {
    int64_t count = 0;
    AUTO_FREE char *name = need_parse(word, &count);
    Suggestion suggestion = {.typed = name};

    if (!name)
        return REFUSAL(ERROR_BAD_COMMAND, "a need is NAME or NAME=N, with N from 1 up; not %s", word);
    if (settings_find_resource(settings, name))
        return (Refusal){};
    for (size_t i = 0; i < settings->resource_count; i++)
        suggestion_offer(&suggestion, settings->resources[i].name);
    if (suggestion.best)
        return REFUSAL(ERROR_BAD_INPUT, "there is no resource %s; did you mean %s?", name, suggestion.best);
    return REFUSAL(ERROR_BAD_INPUT, "there is no resource %s; they are set in %s", name, config);
}

Refusal vet_needs(const Settings *settings, const char *config, const Words *needs) {
    FOR_EACH_WORD(word, needs) {
        Refusal refusal = vet_need(settings, config, word);
        if (refusal.reason)
            return refusal;
    }
    return (Refusal){};
}

Refusal vet_subqueue(const Subqueue *subqueue) {
    const char *pool = subqueue->user_queue->pool->name;
    const Resource *lacking = subqueue_lacks(subqueue, SUPPLY_EXISTING);

    if (!subqueue_suits_pool(subqueue))
        return REFUSAL(ERROR_BAD_COMMAND, "pool %s has %s", pool,
                       subqueue->kind == KIND_PAYLOAD ? "no handler, and takes no payloads"
                                                      : "a handler, and runs no commands");
    if (subqueue->kind == KIND_PAYLOAD && subqueue->needs.count > 0)
        return REFUSAL(
            ERROR_BAD_COMMAND,
            "a handler holds its resources for life, so a payload takes no --need; set need for pool %s",
            pool);
    if (lacking)
        return REFUSAL(ERROR_BAD_INPUT, "the job needs %" PRId64 " slots of %s, which has only %" PRId64,
                       subqueue_need(subqueue, lacking), lacking->name, lacking->size);
    if (subqueue->user_queue->subqueues.size > SUBQUEUES_MAX)
        return REFUSAL(ERROR_QUEUE_FULL, "your jobs in pool %s already have %d different sets of needs", pool,
                       SUBQUEUES_MAX);
    return (Refusal){};
}
