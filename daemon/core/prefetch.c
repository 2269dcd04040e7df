/* Works out how many jobs each handler should have (its window), and fills the handlers up to that. */
#include "core/prefetch.h"

#include "core/block.h"
#include "core/cancel.h"
#include "core/fair_share.h"
#include "core/suspect.h"

/* With "auto", a handler is given about this much work. When one has done a third of it, all are refilled. */
constexpr Usec WORK_AHEAD = 2 * MSEC;
constexpr int64_t WINDOW_MAX = 2048;
constexpr int64_t STREAK_FOR_EACH_AHEAD = 8;

/* A handler gets this much consecutive work, and then it is the next one's turn. A round of turns is also
 * limited in jobs, since they may all be slow. */
constexpr Usec WORK_IN_A_ROW = 100;
constexpr int64_t JOBS_IN_A_ROUND = 64;

/* A handler may hold this many, whatever the others do. */
constexpr int64_t FEW_JOBS = 8;

/* How many jobs a worker is to get in one refill, and how many it has got so far. */
typedef struct Portion {
    Worker *worker;
    int64_t size, given;
} Portion;

typedef ARRAY_OF(Portion) PortionArray;

/* How many jobs a handler answers in `time` at the recent pace. It is 0 unless the latest jobs were quick. */
static int64_t jobs_in(const Pool *pool, Usec time) {
    return pool->pace.streak == 0 ? 0 : (int64_t)((double)time / MAX(pool->pace.each, 1));
}

/* How many jobs each handler should hold. */
static int64_t window_of(const Pool *pool) {
    int64_t workers = MAX(pool->size, 1), behind = pool->queue.size + pool->prefetched;

    if (pool->limits.prefetch != PREFETCH_AUTO)
        return MIN(pool->limits.prefetch, (behind + pool->running + workers - 1) / workers);
    int64_t trusted = MIN(pool->pace.streak / STREAK_FOR_EACH_AHEAD, WINDOW_MAX);
    return MIN(MIN(trusted, jobs_in(pool, WORK_AHEAD)), behind / (2 * workers));
}

static bool takes_more(const Scheduler *scheduler, const Worker *worker) {
    const Attempt *current = worker_first_attempt(worker);

    return current && worker->capacity == 1 && current->stage == ATTEMPT_RUNNING && !current->parent &&
           !current->job->no_prefetch && !current->stores_start && !worker->retiring &&
           (worker->pool->limits.prefetch != PREFETCH_AUTO ||
            scheduler->now - current->started <= WORK_AHEAD);
}

static bool runs_low(const Worker *worker, int64_t window) {
    int64_t holds = (int64_t)worker->attempts.size;

    return worker->pool->limits.prefetch == PREFETCH_AUTO ? 3 * holds <= 2 * window : holds < window;
}

/* How many more jobs the worker can take. Answers are reported in groups, so with "auto" this allows for
 * jobs that the handler has probably finished already. */
static int64_t room_on(const Scheduler *scheduler, const Worker *worker, int64_t window) {
    const Pool *pool = worker->pool;
    int64_t holds = (int64_t)worker->attempts.size;
    int64_t done = MIN(jobs_in(pool, scheduler->now - worker->since), window / 2);

    return window - holds + (pool->limits.prefetch == PREFETCH_AUTO ? MIN(done, holds - 1) : 0);
}

/* The most jobs that "auto" can give to every handler alike. One that has fallen behind may get up to twice
 * its window, so that it seldom holds the others back. */
static int64_t even_share(const Scheduler *scheduler, const Pool *pool, int64_t window) {
    int64_t wanted = 0, allowed = 2 * window;

    LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool) {
        if (worker->phase != WORKER_READY || worker->retiring)
            continue;
        if (!takes_more(scheduler, worker))
            return 0;
        wanted = MAX(wanted, room_on(scheduler, worker, window));
        allowed = MIN(allowed, 2 * window - (int64_t)worker->attempts.size);
    }
    return MIN(wanted, allowed);
}

static int64_t portion_of(const Scheduler *scheduler, const Worker *worker, int64_t window, int64_t share) {
    if (!takes_more(scheduler, worker))
        return 0;
    if (worker->pool->limits.prefetch != PREFETCH_AUTO)
        return room_on(scheduler, worker, window);
    return MAX(share, MIN(window, FEW_JOBS) - (int64_t)worker->attempts.size);
}

/* A handler's jobs have no needs of their own, so each user has one subqueue of them. */
static Subqueue *subqueue_in_turn(const Pool *pool) {
    Subqueue *best = nullptr;

    LIST_FOR_EACH(UserQueue, user_queue, &pool->queue.user_queues, in_queue)
        LIST_FOR_EACH(Subqueue, subqueue, &user_queue->subqueues, in_user_queue)
            if (subqueue_suits_pool(subqueue) && !subqueue->isolated && subqueue->head &&
                (!best || fair_share_compare(subqueue_fair_share(subqueue), subqueue_fair_share(best)) < 0))
                best = subqueue;
    return best;
}

/* Nothing is prefetched while a worker should become idle, or while a job of the pool waits for others,
 * since one of those could get stuck behind it. */
static bool may_prefetch(const Scheduler *scheduler, const Pool *pool) {
    return pool->limits.prefetch != 1 && pool->queue.size + pool->reserved > 0 &&
           !pool_block(scheduler, pool) && pool->blocked_parents == 0 &&
           pool->running <= pool_bounds(pool).max && !pool_gives_way(scheduler, pool);
}

/* Gives out jobs in several rounds. In each round, every worker gets the same fraction of its portion. */
static void distribute(Scheduler *scheduler, const Pool *pool, const PortionArray *portions,
                       int64_t largest) {
    const Subqueue *subqueue = subqueue_in_turn(pool);
    int64_t turn_max = MAX(JOBS_IN_A_ROUND / MAX(pool->size, 1), FEW_JOBS);
    int64_t turn = MAX(MIN(jobs_in(pool, WORK_IN_A_ROW), turn_max), 1);
    int64_t rounds = (largest + turn - 1) / turn;

    for (int64_t round = 1; subqueue && round <= rounds; round++)
        ARRAY_FOR_EACH(portion, portions)
            for (; portion->given < portion->size * round / rounds && !portion->worker->retiring;
                 portion->given++) {
                Job *job = subqueue_first(subqueue);
                if (!job || job->no_prefetch || job_is_suspect(job) || job_is_being_cancelled(scheduler, job))
                    return;
                attempt_create_on(scheduler, job, portion->worker);
            }
}

bool prefetch_fill(Scheduler *scheduler, Pool *pool) {
    PortionArray portions = {};
    int64_t window = may_prefetch(scheduler, pool) ? window_of(pool) : 0, largest = 0;
    bool is_due = false;

    if (window <= 1)
        return false;
    LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool)
        is_due |= takes_more(scheduler, worker) && runs_low(worker, window);
    if (!is_due)
        return false;
    pool_take_back_reserved(scheduler, pool);

    int64_t share = even_share(scheduler, pool, window);
    LIST_FOR_EACH(Worker, worker, &pool->workers, in_pool) {
        Portion portion = {worker, portion_of(scheduler, worker, window, share)};
        if (portion.size > 0)
            ARRAY_ADD(&portions, portion);
        largest = MAX(largest, portion.size);
    }
    distribute(scheduler, pool, &portions, largest);
    ARRAY_FREE(&portions);
    return true;
}
