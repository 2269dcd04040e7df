#include "manager/stock.h"

/* It is filled up when half is left. */
static const int64_t JOBS_ENOUGH = 8192;
static const size_t BYTES_ENOUGH = 16 * MIB;

static int compare_parcels(const TreeNode *a, const TreeNode *b) {
    return COMPARE(OWNER(a, Parcel, by_id)->ids.last, OWNER(b, Parcel, by_id)->ids.last);
}

void stock_init(Stock *stock) {
    *stock = (Stock){.parcels.compare = compare_parcels, .load.bytes_enough = BYTES_ENOUGH / 2};
}

static Parcel *parcel_from(const Stock *stock, JobId id) {
    return OWNER_OR_NULL(tree_from(&stock->parcels, &(Parcel){.ids.last = id}.by_id), Parcel, by_id);
}

static Parcel *parcel_with(const Stock *stock, JobId id) {
    Parcel *parcel = parcel_from(stock, id);

    return parcel && parcel->ids.first <= id ? parcel : NULL;
}

static void discard(Stock *stock, Parcel *parcel) {
    stock->count -= parcel->left;
    stock->bytes -= parcel->bytes;
    tree_remove(&stock->parcels, &parcel->by_id);
    parcel_free(parcel);
}

void stock_clear(Stock *stock) {
    for (Parcel *parcel; (parcel = parcel_from(stock, 0));)
        discard(stock, parcel);
    if (!stock->loading)
        buffer_free(&stock->load.wanted);
}

bool stock_take(Stock *stock, Assignment *assignment) {
    Parcel *parcel = parcel_with(stock, assignment->id);

    assignment->item = parcel ? TAKE(parcel->payloads[assignment->id - parcel->ids.first]) : NULL;
    if (!assignment->item)
        return false;

    size_t size = strlen(assignment->item);
    assignment->batch = batch_ref(parcel->batch);
    assignment->attempt = parcel->attempts + 1;
    assignment->tries = parcel->tries + 1;
    parcel->bytes -= size;
    stock->bytes -= size;
    stock->count--;
    if (--parcel->left == 0)
        discard(stock, parcel);
    return true;
}

void stock_want(Stock *stock, JobId id) {
    if (!stock->loading)
        ranges_add(&stock->load.wanted, (IdRange){id, id});
}

/* A job that has come back to the queue is fetched anew, and so may be in an older parcel too. */
static void on_loaded(StoreRequest *request) {
    Stock *stock = OWNER(request, Stock, load.request);

    stock->loading = false;
    buffer_resize(&stock->load.wanted, 0);
    for (Parcel *parcel; (parcel = LIST_POP(&stock->load.parcels, Parcel, node));) {
        for (Parcel *older;
             (older = parcel_from(stock, parcel->ids.first)) && older->ids.first <= parcel->ids.last;)
            discard(stock, older);
        tree_insert(&stock->parcels, &parcel->by_id);
        stock->count += parcel->left;
        stock->bytes += parcel->bytes;
    }
}

static void want_next_in(Stock *stock, const Lane *lane, int64_t count) {
    for (const Job *job = lane_first(lane); job && count > 0; count--) {
        const Parcel *parcel = parcel_with(stock, job->id);
        Job passed = {
            .id = parcel ? parcel->ids.last : job->id, .lane = job->lane, .priority = job->priority};
        if (!parcel)
            stock_want(stock, job->id);
        job = lane_after(&passed);
    }
}

static void want_next(Stock *stock, const Pool *pool) {
    int64_t room = JOBS_ENOUGH - stock->count;

    if (room < JOBS_ENOUGH / 2 || stock->bytes > BYTES_ENOUGH / 2 || pool->queue.size <= stock->count)
        return;
    LIST_FOR_EACH(Share, share, &pool->queue.shares, in_queue)
        LIST_FOR_EACH(Lane, lane, &share->lanes, in_share)
            if (lane->payloads)
                want_next_in(stock, lane, 1 + room * (int64_t)lane->jobs.size / pool->queue.size);
}

void stock_replenish(Stock *stock, Manager *manager, const Pool *pool) {
    const Scheduler *scheduler = &manager->scheduler;

    if (stock->loading)
        return;

    /* Jobs that were cancelled or passed leave their payloads behind. */
    bool overfull = stock->count > 2 * JOBS_ENOUGH || stock->bytes > 4 * BYTES_ENOUGH;
    bool missed = stock->load.wanted.size > 0;
    for (Parcel *parcel = parcel_from(stock, 0), *next; parcel && (missed || pool->running == 0);
         parcel = next) {
        const Job *job = scheduler_job_from(scheduler, parcel->ids.first);
        next = parcel_from(stock, parcel->ids.last + 1);
        if (overfull || pool->running == 0 || !job || job->id > parcel->ids.last)
            discard(stock, parcel);
    }
    if (pool->running > 0)
        want_next(stock, pool);
    stock->loading = stock->load.wanted.size > 0;
    if (stock->loading)
        store_load_parcels(manager->store, &stock->load, on_loaded);
}
