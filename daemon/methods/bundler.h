/* Cuts the items of AddItems into bundles, for `map -n` and `-X`.
 *
 * To learn how long items take, -X keeps only two jobs for each worker unfinished, and cuts the next when
 * one of those has run. */
#pragma once

#include "core/bundle_size.h"
#include "manager/observers.h"
#include "manager/submission.h"

typedef struct Bundler {
    int64_t items_per_job; /* 0 for as many as pays */
    bool measures;

    /* It is among the manager's observers while it measures. Its owner sets `notify`, and tries
     * bundler_cut() again there. */
    Observer observer;
    BundleSize size;
    List trials; /* the jobs that are queued and have not run yet */
    Words bundles;
} Bundler;

void bundler_begin(Bundler *bundler, Observers *observers, BatchId batch);
void bundler_end(Bundler *bundler, Observers *observers);

/* Replaces `bundles` with at most `jobs_max` new ones, made of the first of the `count` items. Returns how
 * many, which is 0 if a job has to run first. */
int64_t bundler_cut(Bundler *bundler, const Submission *submission, const char *items, int64_t count,
                    int64_t jobs_max);

void bundler_note_queued(Bundler *bundler, JobId job, int64_t items);
