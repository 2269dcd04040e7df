#include "manager/payload_cache.h"

/* It is filled up when half is left. */
static const int64_t JOBS_ENOUGH = 8192;
static const size_t BYTES_ENOUGH = 16 * MIB;

static int compare_chunks(const TreeNode *a, const TreeNode *b) {
    return COMPARE(container_of(a, Chunk, by_id)->ids.last, container_of(b, Chunk, by_id)->ids.last);
}

void payload_cache_init(PayloadCache *payload_cache) {
    *payload_cache = (PayloadCache){.chunks.compare = compare_chunks, .load.bytes_enough = BYTES_ENOUGH / 2};
}

static Chunk *chunk_from(const PayloadCache *payload_cache, JobId id) {
    return container_of_or_null(tree_from(&payload_cache->chunks, &(Chunk){.ids.last = id}.by_id), Chunk,
                                by_id);
}

static Chunk *chunk_with(const PayloadCache *payload_cache, JobId id) {
    Chunk *chunk = chunk_from(payload_cache, id);

    return chunk && chunk->ids.first <= id ? chunk : NULL;
}

static void discard(PayloadCache *payload_cache, Chunk *chunk) {
    payload_cache->count -= chunk->left;
    payload_cache->bytes -= chunk->bytes;
    tree_remove(&payload_cache->chunks, &chunk->by_id);
    chunk_free(chunk);
}

void payload_cache_clear(PayloadCache *payload_cache) {
    for (Chunk *chunk; (chunk = chunk_from(payload_cache, 0));)
        discard(payload_cache, chunk);
    if (!payload_cache->loading)
        ARRAY_FREE(&payload_cache->load.wanted);
}

bool payload_cache_take(PayloadCache *payload_cache, Assignment *assignment) {
    Chunk *chunk = chunk_with(payload_cache, assignment->id);

    assignment->item = chunk ? TAKE(chunk->payloads[assignment->id - chunk->ids.first]) : NULL;
    if (!assignment->item)
        return false;

    size_t size = strlen(assignment->item);
    assignment->batch = batch_ref(chunk->batch);
    assignment->attempt = chunk->attempts + 1;
    assignment->tries = chunk->tries + 1;
    chunk->bytes -= size;
    payload_cache->bytes -= size;
    payload_cache->count--;
    if (--chunk->left == 0)
        discard(payload_cache, chunk);
    return true;
}

void payload_cache_want(PayloadCache *payload_cache, JobId id) {
    if (!payload_cache->loading)
        ranges_add(&payload_cache->load.wanted, (IdRange){id, id});
}

/* A job that has come back to the queue is fetched anew, and so may be in an older chunk too. */
static void on_loaded(StoreRequest *request) {
    PayloadCache *payload_cache = container_of(request, PayloadCache, load.request);

    payload_cache->loading = false;
    payload_cache->load.wanted.count = 0;
    for (Chunk *chunk; (chunk = LIST_POP(&payload_cache->load.chunks, Chunk, node));) {
        for (Chunk *older;
             (older = chunk_from(payload_cache, chunk->ids.first)) && older->ids.first <= chunk->ids.last;)
            discard(payload_cache, older);
        tree_insert(&payload_cache->chunks, &chunk->by_id);
        payload_cache->count += chunk->left;
        payload_cache->bytes += chunk->bytes;
    }
}

static void want_next_in(PayloadCache *payload_cache, const Subqueue *subqueue, int64_t count) {
    for (const Job *job = subqueue_first(subqueue); job && count > 0; count--) {
        const Chunk *chunk = chunk_with(payload_cache, job->id);
        Job passed = {
            .id = chunk ? chunk->ids.last : job->id, .subqueue = job->subqueue, .priority = job->priority};
        if (!chunk)
            payload_cache_want(payload_cache, job->id);
        job = subqueue_after(&passed);
    }
}

static void want_next(PayloadCache *payload_cache, const Pool *pool) {
    int64_t room = JOBS_ENOUGH - payload_cache->count;

    if (room < JOBS_ENOUGH / 2 || payload_cache->bytes > BYTES_ENOUGH / 2 ||
        pool->queue.size <= payload_cache->count)
        return;
    LIST_FOR_EACH(UserQueue, user_queue, &pool->queue.user_queues, in_queue)
        LIST_FOR_EACH(Subqueue, subqueue, &user_queue->subqueues, in_user_queue)
            if (subqueue_suits_pool(subqueue))
                want_next_in(payload_cache, subqueue,
                             1 + room * (int64_t)subqueue->jobs.size / pool->queue.size);
}

void payload_cache_replenish(PayloadCache *payload_cache, Manager *manager, const Pool *pool) {
    const Scheduler *scheduler = &manager->scheduler;

    if (payload_cache->loading)
        return;

    /* Jobs that were cancelled or passed leave their payloads behind. */
    bool overfull = payload_cache->count > 2 * JOBS_ENOUGH || payload_cache->bytes > 4 * BYTES_ENOUGH;
    bool missed = payload_cache->load.wanted.count > 0;
    for (Chunk *chunk = chunk_from(payload_cache, 0), *next; chunk && (missed || pool->running == 0);
         chunk = next) {
        const Job *job = scheduler_job_from(scheduler, chunk->ids.first);
        next = chunk_from(payload_cache, chunk->ids.last + 1);
        if (overfull || pool->running == 0 || !job || job->id > chunk->ids.last)
            discard(payload_cache, chunk);
    }
    if (pool->running > 0)
        want_next(payload_cache, pool);
    payload_cache->loading = payload_cache->load.wanted.count > 0;
    if (payload_cache->loading)
        store_load_chunks(manager->store, &payload_cache->load, on_loaded);
}
