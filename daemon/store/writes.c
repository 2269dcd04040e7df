#include "store/writes.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "store/batches.h"

/* About what a job and its outcome take, without its item and its output. */
static const int64_t JOB_ROWS_SIZE = 100;

static void add_jobs(Database *db, StoreRequest *request) {
    AddJobs *add = OWNER(request, AddJobs, request);
    const char *item = add->items;
    Value batch = sql_integer(add->batch->id);

    add->bytes_added = add->count * JOB_ROWS_SIZE + (add->new_batch ? batch_insert(db, add->batch) : 0);
    for (int64_t i = 0; i < add->count; i++) {
        db_run(db,
               "INSERT INTO jobs (id, batch, position, state, priority, attempts, submitted, item)"
               " VALUES (?, ?, ?, ?, ?, 0, ?, ?)",
               sql_integer(add->first_id + i), batch, sql_integer(add->first_position + i),
               sql_integer(JOB_QUEUED), sql_integer(add->priority), sql_integer(add->submitted),
               sql_bytes(item));
        item = item ? item + strlen(item) + 1 : NULL;
    }
    add->bytes_added += item - add->items;
    if (add->count > 0)
        db_run(
            db,
            "UPDATE batches SET size = size + ?2, first_job = ifnull(first_job, ?3), last_job = ?3 + ?2 - 1"
            " WHERE id = ?1",
            batch, sql_integer(add->count), sql_integer(add->first_id));
    if (add->label)
        db_run(db, "UPDATE batches SET label = ? WHERE id = ?", sql_text(add->label), batch);
    if (add->batch->kind == BATCH_MAPPED)
        db_run(db, "UPDATE batches SET input = ?1 WHERE id = ?2 AND input != ?1", sql_integer(add->input),
               batch);
}

void store_add_jobs(Store *store, AddJobs *add, StoreDone done) {
    store_write(store, &add->request, (StoreRequest){.apply = add_jobs, .done = done});
}

static void cut_batch_short(Database *db, StoreRequest *request) {
    db_run(db, "UPDATE batches SET input = ? WHERE id = ? AND input = ?", sql_integer(INPUT_CUT_SHORT),
           sql_integer(OWNER(request, CutBatchShort, request)->batch), sql_integer(INPUT_OPEN));
}

void store_cut_batch_short(Store *store, CutBatchShort *cut, StoreDone done) {
    store_write(store, &cut->request,
                (StoreRequest){.apply = cut_batch_short, .done = done, .insists = true});
}

static void start_job(Database *db, StoreRequest *request) {
    StartJob *start = OWNER(request, StartJob, request);
    Value id = sql_integer(start->id);

    batch_unref(&start->batch);
    free_and_clear(&start->item);
    db_run(db, "UPDATE jobs SET state = ?, started = ?, attempts = attempts + 1 WHERE id = ?",
           sql_integer(JOB_RUNNING), sql_integer(start->started), id);

    AUTO_QUERY Query row = db_query(db, "SELECT batch, attempts, item FROM jobs WHERE id = ?", id);
    if (!query_next(&row))
        return;
    start->batch = batch_load(db, row_integer(&row), true);
    start->attempt = (int)row_integer(&row);
    start->item = xstrdup(row_text(&row));
}

void store_start_job(Store *store, StartJob *start, StoreDone done) {
    store_write(store, &start->request,
                (StoreRequest){.apply = start_job, .done = done, .insists = true, .patient = true});
}

static void end_job(Database *db, JobId id, const Outcome *outcome) {
    const Output *out = &outcome->output[STREAM_OUT], *err = &outcome->output[STREAM_ERR];

    if (db_run(
            db,
            "INSERT INTO outcomes (job, attempt, started, state, ended, exit_code, signal, reason, cpu_time,"
            "  peak_memory, output_lost, stdout_size, stderr_size, stdout, stderr)"
            " SELECT id, attempts, started, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?"
            " FROM jobs WHERE id = ? AND outcome IS NULL",
            sql_integer(outcome->state), sql_integer(outcome->ended),
            sql_optional(outcome->exit_code, NO_EXIT_CODE), sql_optional(outcome->signal, 0),
            sql_text(outcome->reason), sql_integer(outcome->cpu_time), sql_integer(outcome->peak_memory),
            sql_integer(outcome->output_lost), sql_integer(out->size), sql_integer(err->size),
            sql_buffer(&out->bytes), sql_buffer(&err->bytes), sql_integer(id)) > 0)
        db_run(db, "UPDATE jobs SET state = ?, outcome = last_insert_rowid() WHERE id = ?",
               sql_integer(outcome->state), sql_integer(id));
}

static ShortText file_name(const EndJobs *end, Stream stream) {
    return output_file_name(idset_from(&end->ids, 1), end->attempt, stream);
}

static void flush_files(Database *db, EndJobs *end) {
    for (Stream stream = 0; stream < STREAM_COUNT; stream++) {
        Output *output = &end->outcome.output[stream];
        if (output_is_inline(output))
            continue;
        AUTO_CLOSE int file = openat(db->output_directory, file_name(end, stream).text, O_RDONLY | O_CLOEXEC);
        if (file < 0 || fdatasync(file) < 0 || fsync(db->output_directory) < 0)
            end->outcome.output_lost += TAKE(output->size);
    }
}

static void end_jobs(Database *db, StoreRequest *request) {
    EndJobs *end = OWNER(request, EndJobs, request);

    if (end->files == FILES_UNFLUSHED)
        flush_files(db, end);
    FOR_EACH_ID(id, &end->ids)
        end_job(db, id, &end->outcome);
}

static void remove_scratch_files(Database *db, StoreRequest *request) {
    const EndJobs *end = OWNER(request, EndJobs, request);

    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        if (output_is_inline(&end->outcome.output[stream]))
            unlinkat(db->output_directory, file_name(end, stream).text, 0);
}

void store_end_jobs(Store *store, EndJobs *end, StoreDone done) {
    store_write(store, &end->request,
                (StoreRequest){.apply = end_jobs,
                               .committed = end->files == FILES_HAVE_SCRATCH ? remove_scratch_files : NULL,
                               .done = done,
                               .insists = true,
                               .patient = true});
}

static void save_pool(Database *db, StoreRequest *request) {
    const PoolChanges *changes = &OWNER(request, SavePool, request)->changes;

    db_run(db, "REPLACE INTO pools (name, min_workers, max_workers, offset, paused) VALUES (?, ?, ?, ?, ?)",
           sql_text(changes->name), sql_integer(changes->min_workers), sql_integer(changes->max_workers),
           sql_integer(changes->offset), sql_integer(changes->paused));
}

void store_save_pool(Store *store, SavePool *save, StoreDone done) {
    store_write(store, &save->request, (StoreRequest){.apply = save_pool, .done = done, .insists = true});
}

static void save_usage(Database *db, StoreRequest *request) {
    const Usage *usage = &OWNER(request, SaveUsage, request)->usage;

    db_run(db, "REPLACE INTO users (uid, output, commands) VALUES (?, ?, ?)", sql_integer(usage->user),
           sql_integer(usage->output), sql_integer(usage->commands));
}

void store_save_usage(Store *store, SaveUsage *save, StoreDone done) {
    store_write(store, &save->request,
                (StoreRequest){.apply = save_usage, .done = done, .insists = true, .patient = true});
}
