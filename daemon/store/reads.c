/* The requests that read jobs, outcomes and output. records.c turns the rows into records. */
#include "store/reads.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "store/batches.h"
#include "store/logs.h"
#include "store/records.h"

constexpr int64_t OUTCOMES_A_TURN = 5000;

static void load_jobs(Database *db, StoreRequest *request) {
    LoadJobs *load = container_of(request, LoadJobs, request);
    Page page = {&load->records, load->with_output, .brief = load->brief};

    for (const IdRange *next; !page_is_full(&page) && (next = idset_range_from(load->ids, load->after + 1));)
        load->after = page_add_jobs(db, &page, (IdRange){MAX(next->first, load->after + 1), next->last});
}

static void name_users_of_jobs(Database *db, StoreRequest *request) {
    records_name_users(db, &container_of(request, LoadJobs, request)->records);
}

void store_load_jobs(Store *store, LoadJobs *load, StoreDone done) {
    job_records_free(&load->records);
    store_read(store, &load->request,
               (StoreRequest){.apply = load_jobs, .committed = name_users_of_jobs, .done = done});
}

static void read_back_jobs(Database *db, StoreRequest *request) {
    store_read_now(db, request, load_jobs);
}

void store_read_back_jobs(Store *store, LoadJobs *load, StoreDone done) {
    store_write(store, &load->request,
                (StoreRequest){.committed = read_back_jobs, .done = done, .retries_forever = true});
}

static void read_batch_progress(Database *db, LoadOutcomes *load) {
    AUTO_QUERY Query row = db_query(
        db,
        "SELECT uid, size, item_count, input, outcomes_after, ifnull(label, '') FROM batches WHERE id = ?",
        sql_integer(load->batch));

    load->exists = query_next(&row);
    if (!load->exists)
        return;
    load->owner = (uid_t)row_integer(&row);
    load->size = row_integer(&row);
    load->item_count = row_integer(&row);
    load->input = (InputState)row_integer(&row);
    int64_t earliest = row_integer(&row);
    load->after = MAX(load->after, earliest);
    snprintf(load->label, sizeof load->label, "%s", row_text(&row));
}

static void load_outcomes(Database *db, StoreRequest *request) {
    LoadOutcomes *load = container_of(request, LoadOutcomes, request);
    Page page = {&load->records, .with_output = true, .with_items = load->with_items};

    read_batch_progress(db, load);
    int64_t latest = db_integer(db, "SELECT max(sequence) FROM outcomes");
    IdRange turn = {load->after + 1, MIN(latest, load->after + OUTCOMES_A_TURN)};
    if (turn.first <= turn.last)
        load->after = page_add_outcomes(db, &page, load->batch, turn, &load->delivered);
    load->caught_up = load->after >= latest;
    load->all_ended =
        load->caught_up && load->input != INPUT_OPEN && !batch_has_unfinished_jobs(db, load->batch);
}

void store_load_outcomes(Store *store, LoadOutcomes *load, StoreDone done) {
    job_records_free(&load->records);
    store_read(store, &load->request, (StoreRequest){.apply = load_outcomes, .done = done});
}

static void load_outcome(Database *db, StoreRequest *request) {
    LoadOutcome *load = container_of(request, LoadOutcome, request);

    page_add_outcome(db, &(Page){&load->records, .with_output = true, .with_items = load->with_items},
                     load->sequence, load->jobs);
}

void store_load_outcome(Store *store, LoadOutcome *load, StoreDone done) {
    job_records_free(&load->records);
    store_read(store, &load->request, (StoreRequest){.apply = load_outcome, .done = done});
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

static void read_log_piece(Database *db, JobId job, int attempt, OutputPiece *piece) {
    piece->size = logs_size(db, job, attempt);
    logs_read(db, job, attempt, piece->offset, PAGE_BYTES, &piece->data);
}

/* Only its log shows that an attempt at a payload has begun. */
static int last_begun_attempt(const JobRecord *job) {
    bool has_log = job->batch->kind == KIND_PAYLOAD && job->outcome.output[STREAM_ERR].size > 0;

    return has_log ? payload_log_attempt(job) : job->attempts;
}

static void load_output(Database *db, StoreRequest *request) {
    LoadOutput *load = container_of(request, LoadOutput, request);

    Page page = {&load->records, .with_output = true};

    page_add_jobs(db, &page, (IdRange){load->id, load->id});
    const JobRecord *job = LIST_FIRST(&load->records, JobRecord, node);
    if (!job)
        return;

    int attempt = load->attempt ? load->attempt : last_begun_attempt(job);
    bool is_past = page_add_past_attempt(db, &page, load->id, attempt);
    if (job->batch->kind == KIND_PAYLOAD) {
        read_log_piece(db, load->id, attempt, &load->pieces[STREAM_ERR]);
        return;
    }
    for (Stream stream = 0; stream < STREAM_COUNT && !db->error; stream++)
        if (is_past || attempt == job->attempts)
            read_piece(db, container_of(load->records.last, JobRecord, node), stream, load);
}

static void name_user_of_output(Database *db, StoreRequest *request) {
    records_name_users(db, &container_of(request, LoadOutput, request)->records);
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
    store_read(store, &load->request,
               (StoreRequest){.apply = load_output, .committed = name_user_of_output, .done = done});
}
