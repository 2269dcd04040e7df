/* Applies settings to handlers, answers restart requests, and records why handlers fail. A failure to start
 * is logged once, however often it is repeated. */
#include "manager/handlers.h"

constexpr int LAST_WORDS_MAX = 600;

static void follow_pool(Scheduler *scheduler, const PoolSettings *old, const PoolSettings *new) {
    Pool *pool = scheduler_find_pool(scheduler, new->name);

    if (new->limits.kind == KIND_PAYLOAD && !pool->handlers) {
        pool_attach(pool, NEW(HandlerPool));
        payload_cache_init(&pool->handlers->payload_cache);
    }
    if (new->limits.kind == KIND_PAYLOAD) {
        program_free(&pool->handlers->program);
        pool->handlers->program = program_of_handler(&new->handler);
    }
    if (pool->handlers && (!old || ((old->limits.kind == KIND_PAYLOAD || new->limits.kind == KIND_PAYLOAD) &&
                                    config_handlers_differ(old, new))))
        scheduler_renew_pool(scheduler, pool, OUTDATED_BY_SETTINGS);
}

void handlers_follow_file(Scheduler *scheduler, const Settings *old, const Settings *new) {
    for (const PoolSettings *pool = new->pools; pool < new->pools + new->pool_count; pool++)
        follow_pool(scheduler, old ? settings_find_pool(old, pool->name) : nullptr, pool);
}

void handlers_free(Scheduler *scheduler) {
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler) {
        AUTO_FREE HandlerPool *handlers = pool->handlers;
        if (!handlers)
            continue;
        program_free(&handlers->program);
        payload_cache_clear(&handlers->payload_cache);
        free(handlers->failure);
        free(handlers->last_words);
    }
}

TaskSpec handlers_spec(const Executor *executor, const Worker *worker) {
    const Pool *pool = worker->pool;
    TaskSpec spec = {.program = program_copy(&pool->handlers->program),
                     .limits = pool->limits.job,
                     .concurrency = worker->capacity,
                     .log_limit = &pool->handlers->log_limit,
                     .unstored_results = &executor->outcomes->unstored_results,
                     .has_failed_before = pool->backoff > 0};

    words_printf(&spec.variables, "WPD_WORKER=%s", worker->name);
    if (worker->capacity > 1)
        words_printf(&spec.variables, "WPD_CONCURRENCY=%zu", worker->capacity);
    resources_add_variables(executor->scheduler, &worker->grants, &spec.variables);
    return spec;
}

void handlers_restart(Scheduler *scheduler, Pool *pool, RestartRequest *request) {
    request->count = pool->size;
    list_append(&pool->handlers->restarts, &request->node);
    scheduler_renew_pool(scheduler, pool, OUTDATED_ON_REQUEST);
}

static void answer_restarts(HandlerPool *handlers, const char *failure) {
    for (RestartRequest *request; (request = LIST_POP(&handlers->restarts, RestartRequest, node));)
        request->done(request, failure);
}

void handlers_answer_restarts(const Scheduler *scheduler) {
    LIST_FOR_EACH(Pool, pool, &scheduler->pools, in_scheduler)
        if (pool->handlers && pool->handlers->restarts.size > 0 && pool_is_renewed(pool))
            answer_restarts(pool->handlers, nullptr);
}

/* Joins the last lines of a log into one. Returns NULL if there are none. */
static char *last_words_of(const Buffer *log) {
    const char *at = buffer_text(log) + (log->size > LAST_WORDS_MAX ? log->size - LAST_WORDS_MAX : 0);
    const char *next_line = at > buffer_text(log) ? strchr(at, '\n') : nullptr;
    Buffer words = {};

    for (at = next_line && next_line[1] ? next_line : at; *(at += strspn(at, " \t\r\n"));) {
        size_t length = strcspn(at, "\r\n");
        buffer_printf(&words, "%s%.*s", words.size > 0 ? " | " : "", (int)length, at);
        at += length;
    }
    return words.data;
}

static void note_early_end(const Worker *worker, Usec now, const Outcome *ending) {
    Pool *pool = worker->pool;
    HandlerPool *handlers = pool->handlers;
    char *failure =
        worker->too_slow_to_start
            ? xasprintf("its handler wrote no line to descriptor 4 within start_timeout (%s)",
                        format_duration(pool->limits.start_timeout).text)
            : xasprintf("before it %s, %s", worker->was_ready ? "took a job" : "was ready", ending->reason);
    bool is_repeat = handlers->failure && streq(failure, handlers->failure) &&
                     (worker->thread->spec.has_failed_before || worker->born <= handlers->failed_at);

    free(handlers->failure);
    free(handlers->last_words);
    handlers->failure = failure;
    handlers->last_words = last_words_of(&ending->handler_log);
    handlers->failed_at = now;
    if (!is_repeat)
        log_about(LOG_ERR, (LogSubject){pool->name, worker->name},
                  "pool %s: %s, and is tried again less and less often%s%s", pool->name, failure,
                  handlers->last_words ? "; its last words: " : "",
                  handlers->last_words ? handlers->last_words : "");
    if (!worker->was_ready && worker->outdated < OUTDATED_ON_REQUEST && handlers->restarts.size > 0) {
        scheduler_call_off_renewal(pool);
        answer_restarts(handlers, failure);
    }
}

void handlers_note_end(const Scheduler *scheduler, const Worker *worker, const Outcome *ending,
                       LogLimit *limit) {
    if (!worker->broken || !ending->reason || scheduler->stopping)
        return;
    if (!worker->has_served &&
        worker->jobs_begun <= 1) /* with several, it is not known whether it took one */
        note_early_end(worker, scheduler->now, ending);
    else if (log_limit_allows(limit, "workers that fail"))
        log_about(LOG_NOTICE, (LogSubject){worker->pool->name, worker->name}, "pool %s: %s",
                  worker->pool->name, ending->reason);
}
