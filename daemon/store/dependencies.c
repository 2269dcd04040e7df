/* Reads and writes the table `dependencies`, and checks the jobs that a new submission depends on. */
#include "store/dependencies.h"

static void insert_set(Database *db, BatchId batch, const IdSet *jobs, bool needs_success) {
    FOR_EACH_ID(job, jobs)
        db_run(db, "INSERT INTO dependencies (batch, job, needs_success, broken) VALUES (?, ?, ?, 0)",
               sql_integer(batch), sql_integer(job), sql_integer(needs_success));
}

void dependencies_insert(Database *db, const Batch *batch) {
    insert_set(db, batch->id, &batch->after, true);
    insert_set(db, batch->id, &batch->after_any, false);
}

void dependencies_load(Database *db, Batch *batch) {
    AUTO_QUERY Query row =
        db_query(db, "SELECT needs_success, job FROM dependencies WHERE batch = ? ORDER BY job",
                 sql_integer(batch->id));

    while (query_next(&row)) {
        IdSet *set = row_integer(&row) ? &batch->after : &batch->after_any;
        idset_add(set, row_integer(&row));
    }
}

JobId dependencies_first_broken(Database *db, BatchId batch) {
    return db_integer(db,
                      "SELECT job FROM dependencies d WHERE batch = ?1 AND needs_success AND (broken OR"
                      " (SELECT id - size < d.job AND state > ?2 FROM jobs WHERE id >= d.job LIMIT 1))",
                      sql_integer(batch), sql_integer(JOB_SUCCEEDED));
}

IdSet dependents_of(Database *db, IdRange jobs) {
    AUTO_QUERY Query row = db_query(db, "SELECT batch FROM dependencies WHERE job BETWEEN ? AND ?",
                                    sql_integer(jobs.first), sql_integer(jobs.last));
    RangeArray batches = {};

    while (query_next(&row)) {
        BatchId batch = row_integer(&row);
        ranges_add(&batches, (IdRange){batch, batch});
    }
    return idset_of_ranges(&batches);
}

static void note_missing(Database *db, CheckJobs *check, IdRange ids) {
    AUTO_QUERY Query row = db_query(db, "SELECT job FROM dependencies WHERE job BETWEEN ? AND ? AND broken",
                                    sql_integer(ids.first), sql_integer(ids.last));

    check->missing = check->missing ? check->missing : ids.first;
    while (!check->unsuccessful && query_next(&row)) {
        JobId job = row_integer(&row);
        check->unsuccessful = idset_contains(check->must_succeed, job) ? job : 0;
    }
}

static void check_range(Database *db, CheckJobs *check, IdRange left) {
    AUTO_QUERY Query row =
        db_query(db, "SELECT id, size, state FROM jobs WHERE id >= ?", sql_integer(left.first));

    while (left.first <= left.last && query_next(&row)) {
        IdRange ids = idrange_overlap(row_span(&row), left);
        JobState state = (JobState)row_integer(&row);
        if (ids.first > ids.last)
            break;
        if (ids.first > left.first)
            note_missing(db, check, (IdRange){left.first, ids.first - 1});
        if (state < JOB_SUCCEEDED)
            idset_add_range(&check->unfinished, ids);
        else if (state != JOB_SUCCEEDED && !check->unsuccessful && idset_overlaps(check->must_succeed, ids))
            check->unsuccessful = idset_from(check->must_succeed, ids.first);
        left.first = ids.last + 1;
    }
    if (left.first <= left.last)
        note_missing(db, check, left);
}

static void check_jobs(Database *db, StoreRequest *request) {
    CheckJobs *check = container_of(request, CheckJobs, request);

    check->missing = check->unsuccessful = 0;
    idset_free(&check->unfinished);
    FOR_EACH_RANGE(range, &check->ids)
        check_range(db, check, *range);
}

void store_check_jobs(Store *store, CheckJobs *check, StoreDone done) {
    store_write(store, &check->request,
                (StoreRequest){.apply = check_jobs, .done = done, .retries_forever = true});
}
