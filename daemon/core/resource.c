/* Counts the slots that are needed, claimed and taken, and grants them to jobs and handlers. */
#include "core/resource.h"

#include <inttypes.h>

#include "core/concurrency.h"
#include "core/model.h"

static Resource *resource_named(Scheduler *scheduler, const char *name) {
    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler)
        if (streq(resource->name, name))
            return resource;

    Resource *resource = NEW(Resource);
    resource->name = xstrdup(name);
    list_append(&scheduler->resources, &resource->in_scheduler);
    return resource;
}

static void needs_add(Needs *needs, Resource *resource, int64_t count) {
    size_t at = 0;

    while (at < needs->count && needs->items[at].resource != resource)
        at++;
    if (at == needs->count) {
        needs->items = xreallocarray(needs->items, ++needs->count, sizeof(Need));
        needs->items[at] = (Need){resource};
    }
    needs->items[at].count += count;
}

Needs needs_from_words(Scheduler *scheduler, const Words *words) {
    Needs needs = {};

    FOR_EACH_WORD(word, words) {
        int64_t count = 0;
        AUTO_FREE char *name = need_parse(word, &count);
        needs_add(&needs, resource_named(scheduler, name ? name : word), count);
    }
    return needs;
}

int64_t needs_of(const Needs *needs, const Resource *resource) {
    for (size_t i = 0; i < needs->count; i++)
        if (needs->items[i].resource == resource)
            return needs->items[i].count;
    return 0;
}

Needs needs_copy(const Needs *needs) {
    Needs copy = {xcalloc(needs->count + 1, sizeof(Need)), needs->count};

    for (size_t i = 0; i < needs->count; i++)
        copy.items[i] = needs->items[i];
    return copy;
}

bool needs_equal(const Needs *a, const Needs *b) {
    for (size_t i = 0; i < a->count; i++)
        if (needs_of(b, a->items[i].resource) != a->items[i].count)
            return false;
    return a->count == b->count;
}

bool needs_are_free(const Needs *needs) {
    for (const Need *need = needs->items; need && need < needs->items + needs->count; need++)
        if (need->count > need->resource->size - need->resource->taken)
            return false;
    return true;
}

void needs_free(Needs *needs) {
    free(TAKE(*needs).items);
}

void pool_clear_needs(Pool *pool) {
    needs_free(&pool->job_needs);
    needs_free(&pool->worker_needs);
}

/* A pool has either worker needs or job needs, never both. */
static const Needs *pool_needs(const Pool *pool) {
    return pool->worker_needs.count > 0 ? &pool->worker_needs : &pool->job_needs;
}

int64_t pool_need(const Pool *pool, const Resource *resource) {
    return needs_of(pool_needs(pool), resource);
}

static int64_t need_of_job(const Subqueue *subqueue, const Resource *resource) {
    return MAX(needs_of(&subqueue->needs, resource),
               needs_of(&subqueue->user_queue->pool->job_needs, resource));
}

int64_t subqueue_need(const Subqueue *subqueue, const Resource *resource) {
    const Pool *pool = subqueue->user_queue->pool;

    return need_of_job(subqueue, resource) +
           (pool->worker_needs.count == 0 || pool_has_worker_for(pool, nullptr)
                ? 0
                : needs_of(&pool->worker_needs, resource));
}

int64_t subqueue_full_need(const Subqueue *subqueue, const Resource *resource) {
    return need_of_job(subqueue, resource) + needs_of(&subqueue->user_queue->pool->worker_needs, resource);
}

bool subqueue_takes_slots(const Subqueue *subqueue) {
    return subqueue->needs.count + subqueue->user_queue->pool->job_needs.count > 0;
}

Need subqueue_next_need(const Subqueue *subqueue, size_t *at) {
    const Needs *own = &subqueue->needs, *pools = pool_needs(subqueue->user_queue->pool);

    while (*at < own->count + pools->count) {
        size_t index = (*at)++;
        Resource *resource =
            (index < own->count ? own->items[index] : pools->items[index - own->count]).resource;
        bool was_given = index >= own->count && needs_of(own, resource) > 0;
        int64_t count = was_given ? 0 : subqueue_need(subqueue, resource);
        if (count > 0)
            return (Need){resource, count};
    }
    return (Need){};
}

int64_t resource_supply(const Resource *resource, Supply supply) {
    return MAX(resource->size - (supply >= SUPPLY_FREE ? resource->taken : 0) -
                   (supply >= SUPPLY_UNCLAIMED ? resource->claimed : 0),
               0);
}

Resource *subqueue_lacks(const Subqueue *subqueue, Supply supply) {
    FOR_EACH_NEED(need, subqueue)
        if (need.count > resource_supply(need.resource, supply))
            return need.resource;
    return nullptr;
}

int64_t resource_kept(const Scheduler *scheduler, const Resource *resource) {
    int64_t kept = 0;

    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        kept += pool_bounds(pool).min * needs_of(&pool->worker_needs, resource);
    return kept;
}

Resource *subqueue_lacks_for_good(const Scheduler *scheduler, const Subqueue *subqueue) {
    FOR_EACH_NEED(need, subqueue)
        if (need.count > need.resource->size - resource_kept(scheduler, need.resource))
            return need.resource;
    return nullptr;
}

void resources_claim(Scheduler *scheduler, const Subqueue *subqueue) {
    if (subqueue_lacks_for_good(scheduler, subqueue))
        return;
    FOR_EACH_NEED(need, subqueue)
        need.resource->claimed += need.count;
}

static Grant *add_grant(Scheduler *scheduler, const Pool *pool, Grant wanted, List *grants) {
    Grant *grant = NEW(Grant);

    *grant = wanted;
    list_append(grants, &grant->node);
    grant->resource->taken += grant->count;
    if (grant->user) {
        needs_add(&grant->user->held, grant->resource, grant->count);
        grant->user->last_grant = scheduler->starts;
    }
    LIST_FOR_EACH(Pool, other, &scheduler->pools, in_scheduler)
        if (other->yields_to == pool)
            other->yields_to = nullptr;
    return grant;
}

static void grants_take(Scheduler *scheduler, const Pool *pool, const Subqueue *subqueue, List *grants) {
    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler) {
        int64_t count = subqueue ? need_of_job(subqueue, resource) : needs_of(&pool->worker_needs, resource);
        if (count == 0)
            continue;
        User *user = subqueue ? subqueue->user_queue->user : nullptr;
        Grant *grant =
            add_grant(scheduler, pool, (Grant){.user = user, .resource = resource, .count = count}, grants);
        for (Slot *slot = resource->slots; slot && count > 0; slot++)
            if (!slot->taken) {
                slot->taken = true;
                words_add(&grant->names, slot->name);
                count--;
            }
    }
}

void grants_take_for_job(Scheduler *scheduler, const Subqueue *subqueue, List *grants) {
    grants_take(scheduler, subqueue->user_queue->pool, subqueue, grants);
}

void grants_take_for_worker(Scheduler *scheduler, const Pool *pool, List *grants) {
    grants_take(scheduler, pool, nullptr, grants);
}

/* Slots are matched by name, because a reload may have added, removed or moved some since they were
 * granted. */
static void mark_slots(const Grant *grant, bool taken) {
    const Resource *resource = grant->resource;

    FOR_EACH_WORD(name, &grant->names)
        for (Slot *slot = resource->slots; slot && slot < resource->slots + resource->size; slot++)
            if (streq(slot->name, name))
                slot->taken = taken;
}

void grants_to_words(const List *grants, Words *words) {
    LIST_FOR_EACH(Grant, grant, grants, node) {
        words_printf(words, "%s=%" PRId64, grant->resource->name, grant->count);
        words_add_all(words, &grant->names);
        words_add(words, "");
    }
}

void grants_restore(Scheduler *scheduler, const Subqueue *subqueue, const Words *words, List *grants) {
    const UserQueue *user_queue = subqueue->user_queue;
    Grant *grant = nullptr;

    FOR_EACH_WORD(word, words) {
        int64_t count = 0;
        AUTO_FREE char *name = grant ? nullptr : need_parse(word, &count);
        if (name)
            grant = add_grant(scheduler, user_queue->pool,
                              (Grant){.user = user_queue->user,
                                      .resource = resource_named(scheduler, name),
                                      .count = count},
                              grants);
        else if (grant && *word)
            words_add(&grant->names, word);
        else if (grant)
            mark_slots(TAKE(grant), true);
    }
}

void grants_return(List *grants) {
    for (Grant *grant; (grant = LIST_POP(grants, Grant, node)); free(grant)) {
        grant->resource->taken -= grant->count;
        if (grant->user)
            needs_add(&grant->user->held, grant->resource, -grant->count);
        mark_slots(grant, false);
        words_free(&grant->names);
    }
}

/* A worker's grants belong either all to its job or all to its handler, so the first one tells which. */
void grants_return_jobs(List *grants) {
    const Grant *first = LIST_FIRST(grants, Grant, node);

    if (first && first->user)
        grants_return(grants);
}

static const Grant *grant_of(const List *grants, const Resource *resource) {
    LIST_FOR_EACH(Grant, grant, grants, node)
        if (grant->resource == resource)
            return grant;
    return nullptr;
}

int64_t grants_count(const List *grants, const Resource *resource) {
    const Grant *grant = grant_of(grants, resource);

    return grant ? grant->count : 0;
}

void resources_add_variables(const Scheduler *scheduler, const List *grants, Words *words) {
    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler) {
        if (!resource->variable)
            continue;
        const Grant *grant = grants ? grant_of(grants, resource) : nullptr;
        buffer_printf(&words->bytes, "%s=", resource->variable);
        if (grant)
            buffer_add_joined(&words->bytes, &grant->names, ",");
        buffer_add_char(&words->bytes, '\0');
    }
}

static void resource_clear(Resource *resource) {
    for (int64_t i = 0; resource->slots && i < resource->size; i++)
        free(resource->slots[i].name);
    free_and_clear(&resource->slots);
    free_and_clear(&resource->variable);
    resource->size = 0;
}

static void resource_configure(Resource *resource, const ResourceSettings *settings) {
    const char *name = words_first(&settings->slots.names);
    bool named = !words_are_empty(&settings->slots.names);

    resource->size = settings->slots.count;
    resource->variable = xstrdup(settings->env);
    if (!named && !settings->env)
        return;
    resource->slots = xcalloc((size_t)resource->size, sizeof(Slot));
    for (int64_t i = 0; i < resource->size; i++) {
        resource->slots[i].name = named ? xstrdup(name) : xasprintf("%" PRId64, i);
        name += named ? strlen(name) + 1 : 0;
    }
}

void resources_configure(Scheduler *scheduler, const Settings *settings) {
    LIST_FOR_EACH(Resource, resource, &scheduler->resources, in_scheduler)
        resource_clear(resource);
    for (size_t i = 0; i < settings->resource_count; i++)
        resource_configure(resource_named(scheduler, settings->resources[i].name), &settings->resources[i]);
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
            LIST_FOR_EACH(Grant, grant, &worker->grants, node)
                mark_slots(grant, true);
}

void resources_free(Scheduler *scheduler) {
    for (Resource *resource; (resource = LIST_POP(&scheduler->resources, Resource, in_scheduler));
         free(resource)) {
        resource_clear(resource);
        free(resource->name);
    }
}
