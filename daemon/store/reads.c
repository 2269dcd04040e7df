#include "store/reads.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/account.h"
#include "base/fd.h"
#include "core/command.h"
#include "store/batches.h"

/* A page is small enough for the main thread to put into JSON without anyone noticing. */
static const size_t PAGE_RECORDS = 128, PAGE_BYTES = 128 * KIB;
static const int64_t OUTCOMES_A_TURN = 5000;

#define RECORD_COLUMNS                                                                                         \
    "j.id, j.batch, j.position, j.priority, j.attempts, j.submitted, j.started, j.item, j.state, o.ended,"     \
    "o.exit_code, o.signal, o.reason, o.cpu_time, o.peak_memory, o.output_lost, o.stdout_size, o.stderr_size," \
    "CASE WHEN ?3 THEN o.stdout END, CASE WHEN ?3 THEN o.stderr END"

typedef struct Page {
    List *records;
    size_t bytes;
} Page;

static bool page_is_full(const Page *page) {
    return page->records->size >= PAGE_RECORDS || page->bytes >= PAGE_BYTES;
}

static char *name_of_user(Database *db, uid_t user) {
    if (!db->user_name || db->named_user != user) {
        free(db->user_name);
        db->user_name = account_name(user);
        db->named_user = user;
    }
    return xstrdup(db->user_name);
}

static void read_outcome(Query *row, Outcome *outcome) {
    outcome->state = (JobState)row_integer(row);
    outcome->ended = row_integer(row);
    outcome->exit_code = (int)row_optional(row, NO_EXIT_CODE);
    outcome->signal = (int)row_integer(row);
    outcome->reason = xstrdup(row_text(row));
    outcome->cpu_time = row_integer(row);
    outcome->peak_memory = row_integer(row);
    outcome->output_lost = row_integer(row);
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        outcome->output[stream].size = row_integer(row);
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        row_buffer(row, &outcome->output[stream].bytes);
    if (outcome->state >= JOB_STATE_COUNT)
        db_fail(row->db, SQLITE_CORRUPT, "a job in the store has an unknown state");
}

static JobId read_record(Query *row, Page *page) {
    JobRecord *record = NEW(JobRecord);

    list_append(page->records, &record->node);
    record->id = row_integer(row);
    record->batch = batch_load(row->db, row_integer(row), false);
    record->position = row_integer(row);
    record->priority = (int)row_integer(row);
    record->attempts = (int)row_integer(row);
    record->submitted = row_integer(row);
    record->started = row_integer(row);
    record->item = xstrdup(row_text(row));
    read_outcome(row, &record->outcome);
    if (record->batch) {
        record->user = name_of_user(row->db, record->batch->owner.uid);
        page->bytes += command_size(record->batch, record->item) +
                       record->outcome.output[STREAM_OUT].bytes.size +
                       record->outcome.output[STREAM_ERR].bytes.size;
    }
    return record->id;
}

/* Returns the id up to which the range has been read. */
static JobId read_range(Database *db, IdRange range, bool with_output, Page *page) {
    AUTO_QUERY Query row =
        db_query(db,
                 "SELECT " RECORD_COLUMNS " FROM jobs j LEFT JOIN outcomes o ON o.sequence = j.outcome"
                 " WHERE j.id BETWEEN ?1 AND ?2 ORDER BY j.id",
                 sql_integer(range.first), sql_integer(range.last), sql_integer(with_output));

    while (query_next(&row)) {
        JobId id = read_record(&row, page);
        if (page_is_full(page))
            return id;
    }
    return range.last;
}

static void load_jobs(Database *db, StoreRequest *request) {
    LoadJobs *load = OWNER(request, LoadJobs, request);
    Page page = {.records = &load->records};

    for (const IdRange *next; !page_is_full(&page) && (next = idset_range_from(load->ids, load->after + 1));)
        load->after = read_range(db, (IdRange){MAX(next->first, load->after + 1), next->last},
                                 load->with_output, &page);
}

void store_load_jobs(Store *store, LoadJobs *load, StoreDone done) {
    job_records_free(&load->records);
    store_read(store, &load->request, (StoreRequest){.apply = load_jobs, .done = done});
}

static void read_batch_progress(Database *db, LoadOutcomes *load) {
    AUTO_QUERY Query row = db_query(db, "SELECT uid, size, input, outcomes_after FROM batches WHERE id = ?",
                                    sql_integer(load->batch));

    load->exists = query_next(&row);
    if (!load->exists)
        return;
    load->owner = (uid_t)row_integer(&row);
    load->size = row_integer(&row);
    load->input = (InputState)row_integer(&row);
    if (load->delivered < 0)
        load->delivered =
            db_integer(db,
                       "SELECT count(*) FROM batches b JOIN jobs j ON j.id BETWEEN first_job AND last_job"
                       " WHERE b.id = ?1 AND j.batch = ?1 AND j.outcome <= ?2",
                       sql_integer(load->batch), sql_integer(load->after));
    int64_t earliest = row_integer(&row);
    load->after = MAX(load->after, earliest);
}

static void load_outcomes(Database *db, StoreRequest *request) {
    LoadOutcomes *load = OWNER(request, LoadOutcomes, request);
    Page page = {.records = &load->records};

    read_batch_progress(db, load);
    int64_t latest = db_integer(db, "SELECT max(sequence) FROM outcomes");
    int64_t until = MIN(latest, load->after + OUTCOMES_A_TURN);
    AUTO_QUERY Query row =
        db_query(db,
                 "SELECT " RECORD_COLUMNS ", o.sequence FROM outcomes o CROSS JOIN jobs j ON j.id = o.job"
                 " WHERE o.sequence > ?1 AND o.sequence <= ?2 AND j.batch = ?4 ORDER BY o.sequence",
                 sql_integer(load->after), sql_integer(until), sql_integer(true), sql_integer(load->batch));

    while (!page_is_full(&page) && query_next(&row)) {
        read_record(&row, &page);
        load->after = row_integer(&row);
        load->delivered++;
    }
    if (!page_is_full(&page))
        load->after = MAX(load->after, until);
    load->caught_up = load->after >= latest;
}

void store_load_outcomes(Store *store, LoadOutcomes *load, StoreDone done) {
    job_records_free(&load->records);
    store_read(store, &load->request, (StoreRequest){.apply = load_outcomes, .done = done});
}

static int read_piece_from_file(int file, const JobRecord *record, Stream stream, LoadOutput *load) {
    OutputPiece *piece = &load->pieces[stream];
    struct stat status;

    if (fstat(file, &status) < 0)
        return -errno;
    if (state_in(record->outcome.state, STATES_UNFINISHED))
        piece->size = status.st_size;
    if (status.st_size < piece->size)
        return -ENODATA;
    if (load->as_files || piece->offset >= piece->size)
        return 0;
    if (lseek(file, piece->offset, SEEK_SET) < 0)
        return -errno;
    return (int)read_some(file, &piece->data, MIN((size_t)(piece->size - piece->offset), PAGE_BYTES));
}

static void read_piece(Database *db, const JobRecord *record, Stream stream, LoadOutput *load) {
    const Output *output = &record->outcome.output[stream];
    OutputPiece *piece = &load->pieces[stream];
    bool running = record->outcome.state == JOB_RUNNING;

    piece->size = output->size;
    if (!running && output_is_inline(output)) {
        if (piece->offset < piece->size)
            buffer_add(&piece->data, output->bytes.data + piece->offset,
                       (size_t)(piece->size - piece->offset));
        return;
    }
    ShortText name = output_file_name(record->id, record->attempts, stream);
    AUTO_CLOSE int file = openat(db->output_directory, name.text, O_RDONLY | O_CLOEXEC);
    int r = file < 0 ? -errno : read_piece_from_file(file, record, stream, load);
    if (r < 0 && !(running && r == -ENOENT))
        db_fail(db, SQLITE_IOERR, "output/%s: %s", name.text, strerrordesc_np(-r));
    if (load->as_files)
        piece->file = take_fd(&file);
}

static void load_output(Database *db, StoreRequest *request) {
    LoadOutput *load = OWNER(request, LoadOutput, request);

    read_range(db, (IdRange){load->id, load->id}, true, &(Page){.records = &load->records});
    LIST_FOR_EACH(JobRecord, record, &load->records, node)
        for (Stream stream = 0; stream < STREAM_COUNT && !db->error; stream++)
            read_piece(db, record, stream, load);
}

void load_output_clear(LoadOutput *load) {
    job_records_free(&load->records);
    for (Stream stream = 0; stream < STREAM_COUNT; stream++) {
        buffer_free(&load->pieces[stream].data);
        close_fd(&load->pieces[stream].file);
    }
}

void store_load_output(Store *store, LoadOutput *load, StoreDone done) {
    load_output_clear(load);
    store_read(store, &load->request, (StoreRequest){.apply = load_output, .done = done});
}
