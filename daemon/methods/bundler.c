/* Decides when a map's next bundles are cut. core/bundle_size.c and template/fit.c decide how large. */
#include "methods/bundler.h"

#include "core/command.h"
#include "template/fit.h"

constexpr int TRIALS_A_WORKER = 2;
constexpr int ITEMS_A_TURN = 16384; /* so that the main thread is not held up for long */

typedef struct Trial {
    ListNode node;
    JobId job;
    int64_t items;
} Trial;

static void end_trial(Bundler *bundler, Trial *trial) {
    list_remove(&bundler->trials, &trial->node);
    free(trial);
}

static void note_run(Observer *observer, JobId job, Usec duration) {
    Bundler *bundler = container_of(observer, Bundler, observer);

    LIST_FOR_EACH(Trial, trial, &bundler->trials, node)
        if (trial->job == job) {
            bundle_size_note_run(&bundler->size, trial->items, duration);
            end_trial(bundler, trial);
            return;
        }
}

void bundler_begin(Bundler *bundler, Observers *observers, BatchId batch) {
    if (!bundler->measures)
        return;
    bundler->observer.batch = batch;
    bundler->observer.note_run = note_run;
    list_append(&observers->list, &bundler->observer.node);
}

void bundler_end(Bundler *bundler, Observers *observers) {
    if (bundler->observer.batch)
        list_remove(&observers->list, &bundler->observer.node);
    LIST_FOR_EACH(Trial, trial, &bundler->trials, node)
        end_trial(bundler, trial);
    words_free(&bundler->bundles);
}

void bundler_note_queued(Bundler *bundler, JobId job, int64_t items) {
    if (!bundler->measures)
        return;

    Trial *trial = NEW(Trial);
    *trial = (Trial){.job = job, items};
    list_append(&bundler->trials, &trial->node);
}

/* A job that was cancelled or skipped has ended without a run. */
static int64_t count_trials(Bundler *bundler, const Scheduler *scheduler) {
    LIST_FOR_EACH(Trial, trial, &bundler->trials, node)
        if (!scheduler_find_job(scheduler, trial->job))
            end_trial(bundler, trial);
    return (int64_t)bundler->trials.size;
}

static int64_t next_size(const Bundler *bundler, int64_t items_left, int64_t workers) {
    if (bundler->items_per_job)
        return bundler->items_per_job;
    return bundler->measures ? bundle_size_next(&bundler->size, items_left, workers)
                             : bundle_size_unmeasured(items_left, workers);
}

/* Jobs that are all cut at once have to suit any size that the pool may find for itself. */
static int64_t workers_for(const Bundler *bundler, const Pool *pool) {
    return MAX(
        pool_is_auto(pool) && !bundler->measures ? pool->limits.auto_max_workers : pool_bounds(pool).max, 1);
}

int64_t bundler_cut(Bundler *bundler, const Submission *submission, const char *items, int64_t count,
                    int64_t jobs_max) {
    const Scheduler *scheduler = submission->submissions->scheduler;
    const Batch *batch = submission->batch;
    int64_t workers = workers_for(bundler, admission_pool(&submission->admission)), jobs = 0;
    size_t room = fit_room(&batch->environment);

    if (batch->max_running)
        workers = MIN(workers, batch->max_running);
    if (bundler->measures)
        jobs_max = MIN(jobs_max, TRIALS_A_WORKER * workers - count_trials(bundler, scheduler));
    words_free(&bundler->bundles);
    for (int64_t left = count; left > 0 && jobs < jobs_max && count - left < ITEMS_A_TURN; jobs++)
        left -= fit_bundle(&bundler->bundles, batch_template(batch), room, &items,
                           MIN(next_size(bundler, left, workers), left));
    return jobs;
}
