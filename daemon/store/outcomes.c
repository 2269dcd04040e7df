/* Stores how attempts and jobs end. This implements EndJobs of writes.h. */
#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "store/hooks.h"
#include "store/removal.h"
#include "store/spans.h"
#include "store/usage.h"
#include "store/writes.h"

/* Where the results of some consecutive jobs lie in the request's buffer of results. */
typedef struct ResultRange {
    IdRange ids;
    size_t offset, size;
} ResultRange;

void end_jobs_add_result(EndJobs *end, JobId job, Slice line) {
    Buffer *results = &end->outcome.results;

    if (end->result_ranges.count == 0)
        ARRAY_ADD(&end->result_ranges, (ResultRange){end->ids.ranges[0], 0, results->size});
    ResultRange *last = &end->result_ranges.items[end->result_ranges.count - 1];
    if (last->ids.last + 1 == job)
        *last = (ResultRange){{last->ids.first, job}, last->offset, last->size + line.size};
    else
        ARRAY_ADD(&end->result_ranges, (ResultRange){{job, job}, results->size, line.size});
    idset_add(&end->ids, job);
    buffer_add(results, line.data, line.size);
}

static int compare_result_ranges(const void *a, const void *b) {
    return COMPARE(((const ResultRange *)a)->ids.first, ((const ResultRange *)b)->ids.first);
}

static void sort_results(EndJobs *end) {
    Buffer *results = &end->outcome.results;
    AUTO_BUFFER Buffer unsorted = TAKE(*results);

    buffer_reserve(results, unsorted.size);
    ARRAY_SORT(&end->result_ranges, compare_result_ranges);
    ARRAY_FOR_EACH(range, &end->result_ranges)
        buffer_add(results, unsorted.data + range->offset, range->size);
    ARRAY_FREE(&end->result_ranges);
}

/* Returns the first span in the range that has no outcome, or an empty range if there is none. */
static IdRange next_unfinished(Database *db, IdRange range) {
    AUTO_QUERY Query row = db_query(
        db,
        "SELECT id, size FROM jobs INDEXED BY unfinished_jobs WHERE outcome IS NULL AND id BETWEEN ? AND ?",
        sql_integer(range.first), sql_integer(range.last));

    return query_next(&row) ? row_span(&row) : (IdRange){1, 0};
}

static void count_outcome(Database *db, const Outcome *outcome, JobId id, int64_t out_size,
                          int64_t err_size) {
    int64_t reason_size = outcome->reason ? (int64_t)strlen(outcome->reason) : 0;

    if (reason_size + out_size + err_size == 0)
        return;
    AUTO_QUERY Query row = db_query(
        db, "SELECT b.uid, b.payloads FROM jobs j CROSS JOIN batches b ON b.id = j.batch WHERE j.id = ?",
        sql_integer(id));
    if (!query_next(&row))
        return;
    uid_t owner = (uid_t)row_integer(&row);
    usage_change(db, outcome_usage(owner, row_kind(&row), reason_size, out_size, err_size));
}

/* The value for the column `stdout` or `stderr` of an outcome. For a payload, `stdout` holds the results
 * and `stderr` holds the handler's log. */
typedef struct Column {
    Slice bytes;
    int64_t size; /* more than the size of `bytes` if the output is in a file */
} Column;

static Column column_of(const Output *commands, Slice payloads) {
    return payloads.size > 0 ? (Column){payloads, (int64_t)payloads.size}
                             : (Column){slice_of(&commands->bytes), commands->size};
}

static void end_span(Database *db, const EndJobs *end, JobId id, Slice results) {
    const Outcome *outcome = &end->outcome;
    Column out = column_of(&outcome->output[STREAM_OUT], results);
    Column err = column_of(&outcome->output[STREAM_ERR], slice_of(&outcome->handler_log));
    Value state = sql_integer(outcome->state), attempt = sql_integer(end->attempt),
          started = sql_optional(end->started, 0), sequence = sql_integer(++db->last_sequence);

    db_run(
        db,
        "INSERT INTO outcomes (job, size, previous, sequence, attempt, started, state, ended, exit_code, signal, reason,"
        "  cpu_time, peak_memory, output_lost, stdout_size, stderr_size, stdout, stderr, holds, refuses_retry)"
        " SELECT id, size, previous, ?, max(attempts, ?), ifnull(?, started), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?"
        " FROM jobs WHERE id = ?",
        sequence, attempt, started, state, sql_integer(outcome->ended),
        sql_optional(outcome->exit_code, NO_EXIT_CODE), sql_optional(outcome->signal, 0),
        sql_text(outcome->reason), sql_integer(outcome->cpu_time), sql_integer(outcome->peak_memory),
        sql_integer(outcome->output_lost), sql_integer(out.size), sql_integer(err.size), sql_slice(out.bytes),
        sql_slice(err.bytes), sql_buffer(&outcome->holds.bytes), sql_integer(outcome->refuses_retry),
        sql_integer(id));
    count_outcome(db, outcome, id, out.size, err.size);
    if (end->retry_at)
        db_run(
            db,
            "UPDATE jobs SET state = ?, attempts = ?, started = NULL, previous = ?, due = ?, due_is_fixed = 0, attempts_before = attempts_before + ? WHERE id = ?",
            sql_integer(JOB_QUEUED), attempt, sequence, sql_integer(end->retry_at),
            sql_integer(end->is_put_off), sql_integer(id));
    else
        db_run(
            db,
            "UPDATE jobs SET state = ?, attempts = max(attempts, ?), started = ifnull(?, started), outcome = ? WHERE id = ?",
            state, attempt, started, sequence, sql_integer(id));
    if (!end->retry_at)
        hooks_count_span(db, id, 1);
}

/* Ends the unfinished jobs in the range, and removes all the range's lines from the front of `results`. */
static void end_range(Database *db, const EndJobs *end, IdRange left, Slice *results) {
    spans_isolate(db, left);
    for (IdRange span; left.first <= left.last && idrange_size(span = next_unfinished(db, left)) > 0;
         left.first = span.last + 1) {
        if (end->ids.size == 1) {
            end_span(db, end, span.last, *results);
            continue;
        }
        slice_take_lines(results, span.first - left.first);
        end_span(db, end, span.last, slice_take_lines(results, idrange_size(span)));
    }
    slice_take_lines(results, idrange_size(left));
}

void outcomes_drop_job(Database *db, JobId job, Usec time) {
    EndJobs end = {.outcome = {.exit_code = NO_EXIT_CODE, .ended = time}};
    Slice no_results = slice_of_text("");

    outcome_impose(&end.outcome, STOP_DROPPED);
    end_range(db, &end, (IdRange){job, job}, &no_results);
    outcome_free(&end.outcome);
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

static void remove_scratch_files(Database *db, StoreRequest *request) {
    const EndJobs *end = container_of(request, EndJobs, request);

    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        if (output_is_inline(&end->outcome.output[stream]))
            unlinkat(db->output_directory, file_name(end, stream).text, 0);
}

/* In a backup that is being made the job may still be running, and then these files are all its output. */
static void dispose_of_scratch_files(Database *db, EndJobs *end) {
    bool are_kept = db->keeps_files;

    end->request.committed = are_kept ? nullptr : remove_scratch_files;
    for (Stream stream = 0; are_kept && stream < STREAM_COUNT; stream++)
        if (output_is_inline(&end->outcome.output[stream]))
            discard_file(db, file_name(end, stream));
}

static void end_jobs(Database *db, StoreRequest *request) {
    EndJobs *end = container_of(request, EndJobs, request);

    if (end->files == FILES_UNFLUSHED)
        flush_files(db, end);
    if (end->files == FILES_HAVE_SCRATCH)
        dispose_of_scratch_files(db, end);
    if (end->result_ranges.count > 0)
        sort_results(end);
    Slice results = slice_of(&end->outcome.results);
    FOR_EACH_RANGE(range, &end->ids)
        end_range(db, end, *range, &results);
}

/* On a full disk, a large result is given up so that its job's outcome can still be stored. */
static bool shed_result(StoreRequest *request) {
    EndJobs *end = container_of(request, EndJobs, request);

    if (end->ids.size > 1 || end->outcome.results.size <= INLINE_OUTPUT_MAX)
        return false;
    outcome_lose_result(&end->outcome, "the disk is full");
    return true;
}

void store_end_jobs(Store *store, EndJobs *end, StoreDone done) {
    store_write(store, &end->request,
                (StoreRequest){.apply = end_jobs,
                               .shed = shed_result,
                               .done = done,
                               .retries_forever = true,
                               .deferrable = true});
}
