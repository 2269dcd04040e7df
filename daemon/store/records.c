/* Expands rows of `jobs`, joined with their outcomes, into JobRecords. */
#include "store/records.h"

#include "core/command.h"
#include "store/batches.h"
#include "store/logs.h"
#include "store/spans.h"

constexpr size_t PAGE_RECORDS = 128;

constexpr int HISTORY_MAX = 20;

#define OUTCOME_COLUMNS                                                                                      \
    "o.ended, o.exit_code, o.signal, o.reason, o.cpu_time, o.peak_memory, o.output_lost, o.stdout_size, o.stderr_size, o.holds, o.refuses_retry"

/* These columns follow the ones that give the jobs' ids, state, attempt and previous outcome. */
#define SHARED_COLUMNS                                                                                       \
    "j.batch, j.edit, j.position - j.id, j.priority, j.crashes, j.submitted, o.sequence, o.job - o.size + 1, " OUTCOME_COLUMNS
#define SPAN_COLUMNS "j.id, j.size, j.state, j.attempts, j.started, j.previous, " SHARED_COLUMNS
#define PAST_COLUMNS "o.state, o.attempt, o.started, o.previous, " SHARED_COLUMNS

typedef struct Span {
    IdRange ids;
    JobRecord shared;
    int64_t position_less_id;
    int64_t previous; /* the sequence number of the outcome before its own, or 0 */
    Slice results;    /* in `shared`: a line for each job from `results_from` on */
    JobId results_from;
} Span;

bool page_is_full(const Page *page) {
    return page->records->size >= PAGE_RECORDS || page->bytes >= PAGE_BYTES;
}

void records_name_users(Database *db, List *records) {
    LIST_FOR_EACH(JobRecord, record, records, node) {
        if (!db->user_name || db->named_user != record->batch->owner.uid) {
            free(db->user_name);
            db->named_user = record->batch->owner.uid;
            db->user_name = account_name(db->named_user);
        }
        record->user = xstrdup(db->user_name);
    }
}

static void read_outcome(Query *row, Outcome *outcome) {
    outcome->ended = row_integer(row);
    outcome->exit_code = (int)row_optional(row, NO_EXIT_CODE);
    outcome->signal = (int)row_integer(row);
    outcome->reason = xstrdup(row_text(row));
    outcome->cpu_time = row_integer(row);
    outcome->peak_memory = row_integer(row);
    outcome->output_lost = row_integer(row);
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        outcome->output[stream].size = row_integer(row);
    row_buffer(row, &outcome->holds.bytes);
    outcome->refuses_retry = row_integer(row);
}

static void read_output(Database *db, int64_t sequence, Outcome *outcome) {
    AUTO_QUERY Query row =
        db_query(db, "SELECT stdout, stderr FROM outcomes WHERE sequence = ?", sql_integer(sequence));

    if (query_next(&row))
        for (Stream stream = 0; stream < STREAM_COUNT; stream++)
            row_buffer(&row, &outcome->output[stream].bytes);
}

/* Returns false after an error. */
static bool read_span(Query *row, const Page *page, Span *span) {
    JobRecord *shared = &span->shared;

    shared->outcome.state = (JobState)row_integer(row);
    shared->attempts = (int)row_integer(row);
    shared->started = row_integer(row);
    span->previous = row_integer(row);
    shared->batch = row_batch(row);
    span->position_less_id = row_integer(row);
    shared->priority = (int)row_integer(row);
    shared->crashes = (int)row_integer(row);
    shared->submitted = row_integer(row);
    shared->sequence = row_integer(row);
    span->results_from = row_integer(row);
    read_outcome(row, &shared->outcome);
    if (shared->outcome.state >= JOB_STATE_COUNT)
        db_fail(row->db, SQLITE_CORRUPT, "a job in the store has an unknown state");
    if (shared->sequence && shared->batch && !page->brief &&
        (page->with_output || shared->batch->kind == KIND_PAYLOAD))
        read_output(row->db, shared->sequence, &shared->outcome);
    if (shared->batch && shared->batch->kind == KIND_PAYLOAD) {
        shared->outcome.results = TAKE(shared->outcome.output[STREAM_OUT]).bytes;
        shared->outcome.handler_log = TAKE(shared->outcome.output[STREAM_ERR]).bytes;
    }
    span->results = slice_of(&shared->outcome.results);
    return !row->db->error;
}

static void span_free(Span *span) {
    batch_unref(&span->shared.batch);
    outcome_free(&span->shared.outcome);
}

/* Gives each record its own lines of the results. Other output occurs only in a span of one job, so it is
 * moved whole. */
static void give_output(Span *span, IdRange ids, Outcome *outcome) {
    Outcome *shared = &span->shared.outcome;

    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        outcome->output[stream].bytes = TAKE(shared->output[stream].bytes);
    outcome->handler_log = TAKE(shared->handler_log);
    outcome->results = (Buffer){};
    slice_take_lines(&span->results, ids.first - span->results_from);

    Slice lines = slice_take_lines(&span->results, idrange_size(ids));
    span->results_from = ids.last + 1;
    buffer_add(&outcome->results, lines.data, lines.size);
}

/* An outcome without a start time is left out, because it belongs to a job that ended between attempts. */
static void add_history(Database *db, JobRecord *record, int64_t sequence) {
    List newest_first = {};

    for (int rows = 0; sequence && rows < HISTORY_MAX; rows++) {
        AUTO_QUERY Query row = db_query(db,
                                        "SELECT o.previous, o.attempt, o.started, o.state, " OUTCOME_COLUMNS
                                        " FROM outcomes o WHERE sequence = ?",
                                        sql_integer(sequence));
        if (!query_next(&row))
            break;
        sequence = row_integer(&row);

        PastAttempt past = {.number = (int)row_integer(&row)};
        past.started = row_integer(&row);
        past.outcome.state = (JobState)(row_integer(&row) % JOB_STATE_COUNT);
        if (!past.started)
            continue;
        read_outcome(&row, &past.outcome);
        list_append(&newest_first, &((PastAttempt *)memcpy(NEW(PastAttempt), &past, sizeof past))->node);
    }
    for (ListNode *node; (node = newest_first.last); list_append(&record->history, node))
        list_remove(&newest_first, node);
}

/* The store does not count an attempt at a payload before it has ended, nor a first one that was cut short
 * and then cancelled in the queue. */
int payload_log_attempt(const JobRecord *record) {
    return MAX(record->attempts + state_in(record->outcome.state, STATES_UNFINISHED), 1);
}

/* A payload's log takes the place of a command's stderr. */
static void add_log(Database *db, const Page *page, JobRecord *record) {
    Output *log = &record->outcome.output[STREAM_ERR];
    int attempt = payload_log_attempt(record);

    log->size = logs_size(db, record->id, attempt);
    if (page->with_output && log->size > 0 && log->size <= INLINE_OUTPUT_MAX)
        logs_read(db, record->id, attempt, 0, INLINE_OUTPUT_MAX, &log->bytes);
}

static void add_record(Database *db, Page *page, Span *span, IdRange ids, bool with_item) {
    JobRecord *record = NEW(JobRecord);

    *record = span->shared;
    record->id = ids.first;
    record->position = span->position_less_id + ids.first;
    batch_ref(record->batch);
    record->item = with_item && batch_has_items(record->batch) ? xstrdup(span_item(db, ids.first)) : nullptr;
    record->outcome.reason = xstrdup(record->outcome.reason);
    record->outcome.holds = (Words){};
    words_add_all(&record->outcome.holds, &span->shared.outcome.holds);
    give_output(span, ids, &record->outcome);
    if (record->batch->kind == KIND_PAYLOAD && idrange_size(ids) == 1)
        add_log(db, page, record);
    list_append(page->records, &record->node);
    page->bytes += job_record_size(record);
}

/* Returns the last job that the record stands for. */
static JobId add_brief_record(Database *db, Page *page, Span *span) {
    JobRecord *record = NEW(JobRecord);
    const Batch *batch = span->shared.batch;
    JobId id = span->ids.first;

    *record = TAKE(span->shared);
    record->id = id;
    for (;; id++) {
        AUTO_FREE char *start =
            batch->kind == KIND_PAYLOAD ? span_large_item(db, id, COMMAND_DESCRIBED_MAX + 4) : nullptr;
        const char *item = start || !batch_has_items(batch) ? start : span_item(db, id);
        AUTO_FREE char *line =
            command_describe_briefly(batch, item, span->position_less_id + id, COMMAND_DESCRIBED_MAX);
        words_add(&record->commands, line);
        if (record->commands.bytes.size >= PAGE_BYTES || id == span->ids.last)
            break;
    }
    list_append(page->records, &record->node);
    page->bytes += job_record_size(record);
    return id;
}

JobId page_add_jobs(Database *db, Page *page, IdRange range) {
    AUTO_QUERY Query row =
        db_query(db,
                 "SELECT " SPAN_COLUMNS
                 " FROM jobs j LEFT JOIN outcomes o ON o.sequence = j.outcome WHERE j.id >= ? ORDER BY j.id",
                 sql_integer(range.first));

    for (JobId id = 0; id <= range.last && query_next(&row);) {
        CLEANUP(span_free) Span span = {idrange_overlap(row_span(&row), range)};
        if (span.ids.first > span.ids.last || !read_span(&row, page, &span))
            break;
        if (page->brief) {
            id = add_brief_record(db, page, &span);
            if (page_is_full(page))
                return id;
            continue;
        }
        for (id = span.ids.first; id <= span.ids.last; id++) {
            add_record(db, page, &span, (IdRange){id, id}, true);
            add_history(db, container_of(page->records->last, JobRecord, node), span.previous);
            if (page_is_full(page))
                return id;
        }
    }
    return range.last;
}

static void add_outcome_records(Database *db, Page *page, Span *span) {
    bool with_item = page->with_items || span->shared.batch->bundled || span->shared.outcome.reason;

    if (span->shared.batch->kind == KIND_PAYLOAD && !with_item)
        add_record(db, page, span, span->ids, false);
    else
        for (JobId id = span->ids.first; id <= span->ids.last; id++)
            add_record(db, page, span, (IdRange){id, id}, with_item);
}

int64_t page_add_outcomes(Database *db, Page *page, BatchId batch, IdRange sequences, int64_t *count) {
    AUTO_QUERY Query row =
        db_query(db,
                 "SELECT o.sequence, " SPAN_COLUMNS " FROM outcomes o"
                 " CROSS JOIN jobs j ON j.id BETWEEN o.job - o.size + 1 AND o.job AND j.outcome = o.sequence"
                 " WHERE o.sequence BETWEEN ? AND ? AND j.batch = ? ORDER BY o.sequence",
                 sql_integer(sequences.first), sql_integer(sequences.last), sql_integer(batch));

    for (int64_t last = 0, sequence = 0; query_next(&row); last = sequence) {
        sequence = row_integer(&row);
        if (sequence != last && page_is_full(page))
            return last;

        CLEANUP(span_free) Span span = {row_span(&row)};
        if (!read_span(&row, page, &span))
            break;
        add_outcome_records(db, page, &span);
        *count += idrange_size(span.ids);
    }
    return sequences.last;
}

void page_add_outcome(Database *db, Page *page, int64_t sequence, IdRange jobs) {
    AUTO_QUERY Query row = db_query(db,
                                    "SELECT " PAST_COLUMNS " FROM outcomes o CROSS JOIN jobs j"
                                    " WHERE o.sequence = ?1 AND o.job - o.size < ?2 AND o.job >= ?3"
                                    " AND j.id >= ?2 AND j.id - j.size < ?2 AND j.id <= o.job",
                                    sql_integer(sequence), sql_integer(jobs.first), sql_integer(jobs.last));
    CLEANUP(span_free) Span span = {jobs};

    if (query_next(&row) && read_span(&row, page, &span))
        add_outcome_records(db, page, &span);
}

bool page_add_past_attempt(Database *db, Page *page, JobId job, int attempt) {
    AUTO_QUERY Query row = db_query(
        db,
        "WITH RECURSIVE chain (sequence) AS (SELECT * FROM (SELECT previous FROM jobs WHERE id >= ?1 LIMIT 1)"
        "  UNION ALL SELECT previous FROM chain JOIN outcomes USING (sequence) WHERE attempt >= ?2)"
        " SELECT " PAST_COLUMNS " FROM chain CROSS JOIN outcomes o USING (sequence) CROSS JOIN jobs j"
        " WHERE j.id >= ?1 AND j.id - j.size < ?1 AND j.id <= o.job AND o.attempt = ?2 AND o.started IS NOT NULL",
        sql_integer(job), sql_integer(attempt));
    CLEANUP(span_free) Span span = {{job, job}};

    if (!query_next(&row) || !read_span(&row, page, &span))
        return false;
    add_record(db, page, &span, span.ids, true);
    return true;
}
