/* The payload cache, the delivery of payloads to workers, and the steps of a payload's execution. */
#include "manager/payloads.h"

#include "manager/handlers.h"
#include "store/crashes.h"

/* A worker is sent no more payloads while it has this many bytes, or with concurrency that many. So memory
 * stays bounded however many jobs it is given. */
constexpr size_t BYTES_AHEAD_MAX = MIB;
constexpr size_t BYTES_ASSIGNED_MAX = 256 * MIB;

/* With more jobs queued than this, results gather for a while before they are committed. */
constexpr int64_t MANY_QUEUED = 100;

/* The size of a cache. It is filled up again when half is left. */
constexpr int64_t JOBS_ENOUGH = 8192;
constexpr size_t BYTES_ENOUGH = 16 * MIB;

static int compare_chunks(const TreeNode *a, const TreeNode *b) {
    return COMPARE(container_of(a, Chunk, by_id)->ids.last, container_of(b, Chunk, by_id)->ids.last);
}

void payload_cache_init(PayloadCache *cache) {
    *cache = (PayloadCache){.chunks.compare = compare_chunks, .load.bytes_enough = BYTES_ENOUGH / 2};
}

static Chunk *chunk_from(const PayloadCache *cache, JobId id) {
    return container_of_or_null(tree_from(&cache->chunks, &(Chunk){.ids.last = id}.by_id), Chunk, by_id);
}

static Chunk *chunk_with(const PayloadCache *cache, JobId id) {
    Chunk *chunk = chunk_from(cache, id);

    return chunk && chunk->ids.first <= id ? chunk : nullptr;
}

static void discard(PayloadCache *cache, Chunk *chunk) {
    cache->count -= chunk->left;
    cache->bytes -= chunk->bytes;
    tree_remove(&cache->chunks, &chunk->by_id);
    chunk_free(chunk);
}

void payload_cache_clear(PayloadCache *cache) {
    for (Chunk *chunk; (chunk = chunk_from(cache, 0));)
        discard(cache, chunk);
    if (!cache->loading)
        ARRAY_FREE(&cache->load.wanted);
}

/* Gives the assignment its payload, its batch and the number of its attempt, if the cache has them. */
static bool payload_cache_take(PayloadCache *cache, Assignment *assignment) {
    Chunk *chunk = chunk_with(cache, assignment->id);

    assignment->item = chunk ? TAKE(chunk->payloads[assignment->id - chunk->ids.first]) : nullptr;
    if (!assignment->item)
        return false;

    size_t size = strlen(assignment->item);
    assignment->batch = batch_ref(chunk->batch);
    assignment->attempt = chunk->attempts + 1;
    assignment->tries = chunk->tries + 1;
    assignment->position = chunk->position + (assignment->id - chunk->ids.first);
    chunk->bytes -= size;
    cache->bytes -= size;
    cache->count--;
    if (--chunk->left == 0)
        discard(cache, chunk);
    return true;
}

/* Asks for a payload with the next load. */
static void payload_cache_want(PayloadCache *cache, JobId id) {
    if (!cache->loading)
        ranges_add(&cache->load.wanted, (IdRange){id, id});
}

/* A job that has come back to the queue is fetched anew, and so may be in an older chunk too. */
void payload_cache_add(PayloadCache *cache, Chunk *chunk) {
    for (Chunk *older; (older = chunk_from(cache, chunk->ids.first)) && older->ids.first <= chunk->ids.last;)
        discard(cache, older);
    tree_insert(&cache->chunks, &chunk->by_id);
    cache->count += chunk->left;
    cache->bytes += chunk->bytes;
}

static void on_loaded(StoreRequest *request) {
    PayloadCache *cache = container_of(request, PayloadCache, load.request);

    cache->loading = false;
    cache->load.wanted.count = 0;
    for (Chunk *chunk; (chunk = LIST_POP(&cache->load.chunks, Chunk, node));)
        if (cache->load_is_stale)
            chunk_free(chunk);
        else
            payload_cache_add(cache, chunk);
    cache->load_is_stale = false;
}

static void forget(PayloadCache *cache, IdRange jobs) {
    for (Chunk *chunk; (chunk = chunk_from(cache, jobs.first)) && chunk->ids.first <= jobs.last;)
        discard(cache, chunk);
    if (cache->loading)
        ARRAY_FOR_EACH(wanted, &cache->load.wanted)
            cache->load_is_stale |= idrange_size(idrange_overlap(*wanted, jobs)) > 0;
}

void payload_caches_forget(const Scheduler *scheduler, IdRange jobs) {
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        if (pool->handlers)
            forget(&pool->handlers->payload_cache, jobs);
}

static void want_from(PayloadCache *cache, const Job *job, int64_t count) {
    for (; job && count > 0; count--) {
        const Chunk *chunk = chunk_with(cache, job->id);
        Member passed = {{.id = chunk ? chunk->ids.last : job->id,
                          .subqueue = job->subqueue,
                          .is_member = job->is_member,
                          .priority = job->priority},
                         job_group(job)};
        if (!chunk)
            payload_cache_want(cache, job->id);
        job = subqueue_after(&passed.job);
    }
}

static void want_next_in(PayloadCache *cache, const Subqueue *subqueue, int64_t count) {
    int64_t each = 1 + count / MAX((int64_t)subqueue->offers.size + (subqueue->jobs.size > 0), 1);

    for (const Job *job = nullptr; count > 0 && (job = subqueue_next_offer(subqueue, job)); count -= each)
        want_from(cache, job, each);
}

static void want_next(PayloadCache *cache, const Pool *pool) {
    int64_t room = JOBS_ENOUGH - cache->count;

    if (room < JOBS_ENOUGH / 2 || cache->bytes > BYTES_ENOUGH / 2 || pool->queue.size <= cache->count ||
        cache->count > cache->look_ahead_below)
        return;
    LIST_FOR_EACH(UserQueue, user_queue, &pool->queue.user_queues, in_queue)
        LIST_FOR_EACH(Subqueue, subqueue, &user_queue->subqueues, in_user_queue)
            if (subqueue_suits_pool(subqueue))
                want_next_in(cache, subqueue, 1 + room * subqueue->size / pool->queue.size);

    /* If that finds nothing, the other jobs are held up by their groups. */
    cache->look_ahead_below = cache->load.wanted.count > 0 ? JOBS_ENOUGH : cache->count / 2;
}

/* Loads what is wanted now and what soon will be, unless a load is under way. */
static void payload_cache_replenish(PayloadCache *cache, Executor *executor, const Pool *pool) {
    const Scheduler *scheduler = executor->scheduler;

    if (cache->loading)
        return;

    /* Jobs that were cancelled or passed leave their payloads behind. */
    bool overfull = cache->count > 2 * JOBS_ENOUGH || cache->bytes > 4 * BYTES_ENOUGH;
    bool missed = cache->load.wanted.count > 0;
    bool is_idle = pool->running == 0 && (pool->queue.size == 0 || pool_block(scheduler, pool) != BLOCK_RATE);
    for (Chunk *chunk = chunk_from(cache, 0), *next; chunk && (missed || is_idle); chunk = next) {
        const Job *job = scheduler_job_from(scheduler, chunk->ids.first);
        next = chunk_from(cache, chunk->ids.last + 1);
        if (overfull || is_idle || !job || job->id > chunk->ids.last)
            discard(cache, chunk);
    }
    if (missed)
        cache->look_ahead_below = JOBS_ENOUGH;
    if (!is_idle)
        want_next(cache, pool);
    cache->loading = cache->load.wanted.count > 0;
    if (cache->loading)
        store_load_chunks(executor->store, &cache->load, on_loaded);
}

static Attempt *attempt_at(const ListNode *node) {
    return container_of_or_null(node, Attempt, in_worker);
}

/* The attempts that have been assigned come first in the list, so this searches from its end. */
static Attempt *first_unassigned(const Worker *worker) {
    Attempt *first = nullptr;

    for (Attempt *attempt = attempt_at(worker->attempts.last); attempt && !attempt->execution->assigned;
         attempt = attempt_at(attempt->in_worker.previous))
        first = attempt;
    return first;
}

/* A concurrent handler whose jobs wait for others gets all of its payloads, since they may be the awaited
 * ones. */
static bool has_room(const Executor *executor, const Worker *worker) {
    size_t bytes_max = worker->capacity == 1         ? BYTES_AHEAD_MAX
                       : worker->blocked_parents > 0 ? SIZE_MAX
                                                     : BYTES_ASSIGNED_MAX;

    return !worker->broken && worker->thread->bytes_assigned < bytes_max &&
           executor->outcomes->unstored_results < UNSTORED_RESULTS_MAX && !store_is_failing(executor->store);
}

static bool deliver_to(Executor *executor, Worker *worker, PayloadCache *cache) {
    List assignments = {};
    bool acted = false, missed = false;

    for (Attempt *attempt = first_unassigned(worker), *next; attempt; attempt = next) {
        Execution *execution = attempt->execution;
        next = attempt_at(attempt->in_worker.next);
        if (attempt->stop_reason != STOP_NONE) {
            execution_finish(execution);
            acted = true;
        } else if (execution->awaited_writes > 0 || !has_room(executor, worker) ||
                   (missed && cache->loading)) {
            break;
        } else if (!missed && payload_cache_take(cache, &execution->assignment)) {
            execution_assign(execution, &assignments);
            acted = true;
        } else {
            payload_cache_want(cache, attempt->job->id);
            missed = true;
        }
    }
    if (assignments.size > 0)
        worker_assign(worker->thread, &assignments);
    return acted;
}

bool deliver_payloads(Executor *executor) {
    bool acted = false;

    LIST_FOR_EACH(Pool, pool, &executor->scheduler->pools, in_scheduler) {
        if (!pool->handlers)
            continue;
        LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
            if (worker->kind == KIND_PAYLOAD && worker->phase == WORKER_READY)
                acted |= deliver_to(executor, worker, &pool->handlers->payload_cache);
        payload_cache_replenish(&pool->handlers->payload_cache, executor, pool);
    }
    return acted;
}

typedef struct SuspectStart {
    CountCrash count;
    Execution *execution;
} SuspectStart;

static void on_suspects_start_stored(StoreRequest *request) {
    AUTO_FREE SuspectStart *self = container_of(request, SuspectStart, count.request);

    execution_resume(self->execution);
}

static void store_suspects_start(Execution *execution) {
    SuspectStart *start = NEW(SuspectStart);

    *start = (SuspectStart){{.job = execution->assignment.id, .change = 1}, execution};
    execution->awaited_writes++;
    execution->crash_is_counted = true;
    store_count_crash(execution->executor->store, &start->count, on_suspects_start_stored);
}

/* Half a result is of no use, so one that does not fit is lost whole. */
static void reserve_room_for_result(EndedJob *ended, Outcome *outcome) {
    int64_t size = (int64_t)outcome->results.size;
    bool within_log_max = size <= ended->pool->limits.log_max;

    ended->reserved = within_log_max ? quota_take(ended->quota, size) : 0;
    if (ended->reserved < size) {
        ended->quota->used -= TAKE(ended->reserved);
        outcome_lose_result(outcome,
                            within_log_max ? "it would pass user_storage_max" : "it would pass log_max");
    }
}

/* deliver_payloads() does the rest. */
static void start(Execution *execution) {
    if (execution->attempt->stores_start)
        store_suspects_start(execution);
}

static void assign(Execution *execution) {
    execution->assignment.deliveries =
        execution->assignment.attempt + execution->attempt->job->lost_deliveries;
    execution->payload_size = strlen(execution->assignment.item);
    execution->thread->bytes_assigned += execution->payload_size;
    if (execution->assignment.batch->coalesce)
        store_note_delivery(execution->executor->store, execution->assignment.batch->id);
}

static void release(Execution *execution) {
    execution->thread->bytes_assigned -= execution->payload_size;
    notes_end(&execution->executor->notes, &execution->notes);
}

static void store_outcome(Executor *executor, EndJobs end, EndedJob job, Usec ran) {
    bool many_follow = job.pool->prefetched > 0 || job.pool->queue.size > MANY_QUEUED;

    reserve_room_for_result(&job, &end.outcome);
    group_commit_result(&executor->group_commit, many_follow, executor->scheduler->now);
    outcomes_add_result(executor->outcomes, end, job, ran);
}

const ExecutionKind payload_execution = {
    .start = start, .assign = assign, .release = release, .store_outcome = store_outcome};
