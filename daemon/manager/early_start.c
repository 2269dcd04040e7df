/* Decides which payloads start before they are stored, and keeps ids reserved for them. */
#include "manager/early_start.h"

#include "core/block.h"
#include "manager/handlers.h"

/* The flush waits this long for the result. It is worth it only after a series of much quicker jobs. */
constexpr Usec RESULT_AWAITED = MSEC;
constexpr int64_t QUICK_JOBS_ENOUGH = 100;

constexpr int64_t IDS_AHEAD = 1000;

static void on_reserved(StoreRequest *request) {
    EarlyStarts *early = container_of(request, EarlyStarts, reserve.request);

    early->is_reserving = false;
    if (request->result == STORE_DONE)
        early->last_reserved = early->reserve.last;
}

static void reserve_ids_after(EarlyStarts *early, JobId id) {
    if (early->is_reserving || id + IDS_AHEAD / 2 < early->last_reserved)
        return;
    early->is_reserving = true;
    early->reserve.last = id + IDS_AHEAD;
    store_reserve_ids(early->executor->store, &early->reserve, on_reserved);
}

static bool result_comes_at_once(const Scheduler *scheduler, const Pool *pool, const AddJobs *add) {
    return pool->pace.streak >= QUICK_JOBS_ENOUGH && 2 * pool->pace.each < (double)RESULT_AWAITED &&
           pool->idle.size > 0 && !pool_block(scheduler, pool) && !add->due.time &&
           !batch_has_dependencies(add->batch);
}

/* A large payload might not fit into the reserve, if the disk were to fill up just now. */
static bool is_sure_to_be_stored(const Store *store, const AddJobs *add) {
    return !batch_may_be_duplicate(add->batch) && !add->replaces && strlen(add->items) <= INLINE_OUTPUT_MAX &&
           !store_is_failing(store) && !store_disk_is_full(store);
}

void early_start_offer(EarlyStarts *early, Submission *submission) {
    Executor *executor = early->executor;
    const Pool *pool = admission_pool(&submission->admission);
    AddJobs *add = &submission->add;

    /* A client that watches events would hear of the start before the job is on disk. */
    if (add->batch->kind != KIND_PAYLOAD || executor->events->subscribers.size > 0 ||
        !result_comes_at_once(executor->scheduler, pool, add) || !is_sure_to_be_stored(executor->store, add))
        return;
    reserve_ids_after(early, add->first_id);
    if (add->first_id > early->last_reserved)
        return;

    Chunk *chunk = chunk_new((IdRange){add->first_id, add->first_id}, batch_ref(add->batch));
    chunk_add(chunk, add->items);
    payload_cache_add(&pool->handlers->payload_cache, chunk);
    add->is_accepted = true;
    group_commit_expect_result(&executor->group_commit, executor->scheduler->now + RESULT_AWAITED);
}
