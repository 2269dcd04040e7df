/* Deletes jobs span by span, with the outcomes, items, logs, files and batches that no other job uses. */
#include "store/removal.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/discard.h"
#include "store/batches.h"
#include "store/dependencies.h"
#include "store/edits.h"
#include "store/hooks.h"
#include "store/labels.h"
#include "store/logs.h"
#include "store/spans.h"
#include "store/usage.h"

/* A step does as much as a commit can in a few milliseconds. Work is counted in spans: a file counts as
 * FILE_WEIGHT spans, and BYTES_FOR_A_SPAN bytes of data count as one. */
constexpr int64_t SPANS_A_STEP = 300;
constexpr int64_t FILE_WEIGHT = 5;
constexpr int64_t BYTES_FOR_A_SPAN = 64 * KIB;
constexpr int64_t LARGE_FILE = 8 * MIB;

typedef struct Candidate {
    IdRange span, ids;
    int64_t sequence, edit;
    BatchId batch;
    JobState state;
    uid_t owner;
    JobKind kind;
    bool has_items, pinned_by_label;
} Candidate;

typedef struct Step {
    Database *db;
    Removal *removal;
    int64_t budget;
    BatchId batch;   /* of the last candidate */
    int64_t removed; /* jobs removed from that batch and not yet counted in its row */
    BatchId finished_dependent;

    /* The last batch whose label was looked into, and what was found. */
    BatchId labelled;
    bool has_dependents, is_needed;
} Step;

void pinned_free(Pinned *pinned) {
    idset_free(&pinned->ids);
    ARRAY_FREE(&pinned->batches);
    words_free(&pinned->labels);
}

static bool label_is_pinned(const Pinned *pinned, uid_t owner, const char *label) {
    AUTO_FREE char *name =
        label && !words_are_empty(&pinned->labels) ? xasprintf("%u:%s", owner, label) : nullptr;

    return name && words_contain(&pinned->labels, name);
}

static bool batch_is_pinned(const Pinned *pinned, BatchId batch, int64_t sequence) {
    ARRAY_FOR_EACH(pin, &pinned->batches)
        if (pin->batch == batch && sequence > pin->after)
            return true;
    return false;
}

static bool find_candidate(const Step *step, IdRange wanted, Candidate *candidate) {
    AUTO_QUERY Query row = db_query(
        step->db,
        "SELECT j.id, j.size, j.outcome, j.edit, j.batch, j.state, b.uid, b.payloads, b.kind, b.label"
        " FROM jobs j CROSS JOIN batches b ON b.id = j.batch WHERE j.id >= ?",
        sql_integer(wanted.first));

    if (!query_next(&row))
        return false;
    candidate->span = row_span(&row);
    candidate->ids = idrange_overlap(candidate->span, wanted);
    candidate->sequence = row_integer(&row);
    candidate->edit = row_integer(&row);
    candidate->batch = row_integer(&row);
    candidate->state = (JobState)row_integer(&row);
    candidate->owner = (uid_t)row_integer(&row);
    candidate->kind = row_kind(&row);
    candidate->has_items = row_integer(&row) == BATCH_MAPPED || candidate->kind == KIND_PAYLOAD;
    candidate->pinned_by_label = label_is_pinned(&step->removal->pinned, candidate->owner, row_text(&row));
    return candidate->ids.first <= candidate->ids.last;
}

/* Returns whether the candidate must stay because an unfinished job of the same user depends on it. If it
 * need not stay and did not succeed, the dependencies on it are marked as broken, since its state will be
 * gone. Another user's job cannot keep it, or that user could use up the owner's storage. */
static bool settle_dependents(Step *step, const Candidate *candidate) {
    AUTO_IDSET IdSet dependents = dependents_of(step->db, candidate->ids);

    FOR_EACH_ID(batch, &dependents) {
        if (db_integer(step->db, "SELECT uid FROM batches WHERE id = ?", sql_integer(batch)) !=
            candidate->owner)
            continue;
        if (batch != step->finished_dependent && batch_has_unfinished_jobs(step->db, batch))
            return true;
        step->finished_dependent = batch;
    }
    if (dependents.size > 0 && candidate->state != JOB_SUCCEEDED)
        db_run(step->db, "UPDATE dependencies SET broken = 1 WHERE job BETWEEN ? AND ?",
               sql_integer(candidate->ids.first), sql_integer(candidate->ids.last));
    return false;
}

/* Whether an unfinished job depends on the batch's label. */
static bool is_needed_by_label(Step *step, BatchId batch) {
    if (step->labelled == batch)
        return step->is_needed;

    AUTO_IDSET IdSet dependents = label_dependents_of(step->db, batch);
    step->labelled = batch;
    step->has_dependents = dependents.size > 0;
    step->is_needed = false;
    FOR_EACH_ID(dependent, &dependents)
        step->is_needed = step->is_needed || batch_has_unfinished_jobs(step->db, dependent);
    return step->is_needed;
}

/* The file is deleted only after the commit, so that after a crash its job is either complete or gone. */
bool discard_file(Database *db, ShortText name) {
    return faccessat(db->output_directory, name.text, F_OK, 0) == 0 &&
           db_run(db, "INSERT INTO discarded_files (name) VALUES (?)", sql_text(name.text)) > 0;
}

/* Freeing a large file's blocks is slow and happens at its last close, so another thread closes it. */
static void remove_file(int directory, const char *name) {
    AUTO_CLOSE int file = openat(directory, name, O_RDONLY | O_CLOEXEC);

    unlinkat(directory, name, 0);
    if (lseek(file, 0, SEEK_END) >= LARGE_FILE)
        discard_fd(take_fd(&file));
}

void remove_discarded_files(Database *db) {
    if (db->keeps_files)
        return;

    Query row = db_query(db, "SELECT name FROM discarded_files");
    bool found = false;

    for (; query_next(&row); found = true)
        remove_file(db->output_directory, row_text(&row));
    query_end(&row);
    if (found && fsync(db->output_directory) == 0)
        db_run(db, "DELETE FROM discarded_files");
    db_rollback(db); /* after a failure the rows stay for the next time */
}

static bool any_job_in(Database *db, IdRange ids) {
    return db_integer(db, "SELECT id - size < ?2 FROM jobs WHERE id >= ?1", sql_integer(ids.first),
                      sql_integer(ids.last));
}

/* Deletes the outcome, unless other jobs still share it. Returns the sequence number of the outcome before
 * it, or 0. */
static int64_t remove_outcome(Step *step, const Candidate *candidate, int64_t sequence) {
    Query row = db_query(
        step->db,
        "SELECT job, size, previous, attempt, length(CAST(reason AS BLOB)), stdout_size, stderr_size FROM outcomes WHERE sequence = ?",
        sql_integer(sequence));
    bool found = query_next(&row);
    IdRange ids = found ? row_span(&row) : candidate->ids;
    int64_t previous = row_integer(&row), attempt = row_integer(&row), reason_size = row_integer(&row),
            sizes[STREAM_COUNT];

    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        sizes[stream] = row_integer(&row);
    query_end(&row);
    if (!found || (idrange_size(ids) > idrange_size(candidate->ids) && any_job_in(step->db, ids)))
        return 0;
    for (Stream stream = 0; stream < STREAM_COUNT && candidate->kind == KIND_COMMAND && attempt > 0; stream++)
        if ((sizes[stream] > INLINE_OUTPUT_MAX || reason_size > 0) &&
            discard_file(step->db, output_file_name(ids.last, (int)attempt, stream)))
            step->budget -= FILE_WEIGHT;
    db_run(step->db, "DELETE FROM outcomes WHERE sequence = ?", sql_integer(sequence));

    Usage freed =
        outcome_usage(candidate->owner, candidate->kind, reason_size, sizes[STREAM_OUT], sizes[STREAM_ERR]);
    usage_change(step->db, (Usage){freed.user, -freed.output, -freed.commands});
    if (candidate->kind == KIND_PAYLOAD)
        step->budget -= sizes[STREAM_OUT] / BYTES_FOR_A_SPAN;
    return previous;
}

static void remove_items(Step *step, const Candidate *candidate) {
    Query row = db_query(step->db, "SELECT id, size, length(words) + 1 FROM items WHERE id >= ?",
                         sql_integer(candidate->ids.first));
    bool found = query_next(&row);
    IdRange ids = found ? row_span(&row) : candidate->ids;
    int64_t size = row_integer(&row);

    query_end(&row);
    if (!found || any_job_in(step->db, ids))
        return;
    db_run(step->db, "DELETE FROM items WHERE id = ?", sql_integer(ids.last));
    usage_change(step->db, (Usage){candidate->owner, .commands = -size});
    step->budget -= size / BYTES_FOR_A_SPAN;
}

static void note_removed(Step *step, BatchId next) {
    if (step->batch != next && step->removed > 0)
        db_run(step->db, "UPDATE batches SET removed = removed + ? WHERE id = ?",
               sql_integer(TAKE(step->removed)), sql_integer(step->batch));
    step->batch = next;
}

static void remove_candidate(Step *step, const Candidate *candidate) {
    const Pinned *pinned = &step->removal->pinned;
    int64_t count = idrange_size(candidate->ids);

    if (!candidate->sequence || candidate->sequence > step->removal->sequence_max)
        return;
    if (candidate->pinned_by_label || idset_overlaps(&pinned->ids, candidate->ids) ||
        batch_is_pinned(pinned, candidate->batch, candidate->sequence) ||
        is_needed_by_label(step, candidate->batch) || settle_dependents(step, candidate)) {
        step->removal->kept += count;
        return;
    }
    if (step->has_dependents && candidate->state != JOB_SUCCEEDED)
        label_dependents_break(step->db, candidate->batch, candidate->ids.first);
    if (count < idrange_size(candidate->span))
        spans_isolate(step->db, candidate->ids);
    db_run(step->db, "DELETE FROM jobs WHERE id = ?", sql_integer(candidate->ids.last));
    edit_release(step->db, candidate->edit);
    for (int64_t sequence = candidate->sequence; sequence;)
        sequence = remove_outcome(step, candidate, sequence);
    if (candidate->has_items)
        remove_items(step, candidate);
    if (candidate->kind == KIND_PAYLOAD)
        logs_discard(step->db, candidate->ids, candidate->owner);
    usage_change(step->db, (Usage){candidate->owner, .commands = -count * job_rows_size(candidate->kind)});
    note_removed(step, candidate->batch);
    step->removed += count;
    step->removal->removed += count;
}

/* Returns whether there may be more. */
static bool remove_empty_batches(Step *step) {
    for (BatchId after = 0; step->budget-- > 0;) {
        after = db_integer(step->db, "SELECT id FROM batches WHERE " BATCH_IS_EMPTY " AND id > ?",
                           sql_integer(after));
        if (!after)
            return false;
        if (batch_is_pinned(&step->removal->pinned, after, INT64_MAX) || hook_is_owed(step->db, after)) {
            step->budget++;
            continue;
        }
        batch_delete(step->db, after);
    }
    return true;
}

static void remove_jobs(Database *db, StoreRequest *request) {
    Removal *removal = container_of(request, Removal, request);
    Step step = {db, removal, SPANS_A_STEP};
    const IdRange *next = nullptr;
    Candidate candidate;

    removal->removed = removal->kept = 0;
    db_run(db,
           "UPDATE highest SET job = max(job, ifnull((SELECT max(id) FROM jobs), 0)),"
           " batch = max(batch, ifnull((SELECT max(id) FROM batches), 0)), sequence = ?",
           sql_integer(db->last_sequence));
    for (removal->next = removal->from;
         step.budget > 0 && (next = idset_range_from(&removal->ids, removal->next)); step.budget--) {
        bool found =
            find_candidate(&step, (IdRange){MAX(next->first, removal->next), next->last}, &candidate);
        if (found)
            remove_candidate(&step, &candidate);
        removal->next = (found ? candidate.ids.last : next->last) + 1;
    }
    note_removed(&step, 0);
    step.budget = SPANS_A_STEP;

    bool logs_remain = logs_remove_discarded(db);
    if (!remove_empty_batches(&step) && !logs_remain && !next)
        removal->next = 0;
}

static void remove_files(Database *db, StoreRequest *) {
    remove_discarded_files(db);
}

void store_remove_jobs(Store *store, Removal *removal, StoreDone done) {
    store_write(store, &removal->request,
                (StoreRequest){.apply = remove_jobs, .committed = remove_files, .done = done});
}
