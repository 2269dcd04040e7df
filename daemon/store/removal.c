#include "store/removal.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/discard.h"
#include "store/batches.h"
#include "store/dependencies.h"
#include "store/spans.h"
#include "store/usage.h"

/* What a commit gets through in a few milliseconds. A file counts as that many spans. */
static const int64_t SPANS_A_STEP = 300, FILE_WEIGHT = 5, BYTES_FOR_A_SPAN = 64 * KIB;
static const int64_t LARGE_FILE = 8 * MIB;

typedef struct Victim {
    IdRange span, ids;
    int64_t sequence;
    BatchId batch;
    JobState state;
    uid_t owner;
    JobKind kind;
    bool has_items, pinned_by_label;
} Victim;

typedef struct Step {
    Database *db;
    Removal *removal;
    int64_t budget;
    BatchId batch;   /* of the last victim */
    int64_t removed; /* from it, and not yet noted there */
    BatchId finished_dependent;
} Step;

void pinned_free(Pinned *pinned) {
    idset_free(&pinned->ids);
    ARRAY_FREE(&pinned->batches);
    words_free(&pinned->labels);
}

static bool label_is_pinned(const Pinned *pinned, uid_t owner, const char *label) {
    AUTO_FREE char *name =
        label && !words_are_empty(&pinned->labels) ? xasprintf("%u:%s", owner, label) : NULL;

    return name && words_contain(&pinned->labels, name);
}

static bool batch_is_pinned(const Pinned *pinned, BatchId batch, int64_t sequence) {
    ARRAY_FOR_EACH(pin, &pinned->batches)
        if (pin->batch == batch && sequence > pin->after)
            return true;
    return false;
}

static bool find_victim(const Step *step, IdRange wanted, Victim *victim) {
    AUTO_QUERY Query row =
        db_query(step->db,
                 "SELECT j.id, j.size, j.outcome, j.batch, j.state, b.uid, b.payloads, b.kind, b.label"
                 " FROM jobs j CROSS JOIN batches b ON b.id = j.batch WHERE j.id >= ?",
                 sql_integer(wanted.first));

    if (!query_next(&row))
        return false;
    victim->span = row_span(&row);
    victim->ids = idrange_overlap(victim->span, wanted);
    victim->sequence = row_integer(&row);
    victim->batch = row_integer(&row);
    victim->state = (JobState)row_integer(&row);
    victim->owner = (uid_t)row_integer(&row);
    victim->kind = row_kind(&row);
    victim->has_items = row_integer(&row) == BATCH_MAPPED || victim->kind == KIND_PAYLOAD;
    victim->pinned_by_label = label_is_pinned(&step->removal->pinned, victim->owner, row_text(&row));
    return victim->ids.first <= victim->ids.last;
}

/* Returns whether an unfinished job of its owner depends on it. Otherwise its dependents are told what they
 * may not know later. Another user's cannot keep it, or they could use up its owner's storage. */
static bool settle_dependents(Step *step, const Victim *victim) {
    AUTO_IDSET IdSet dependents = dependents_of(step->db, victim->ids);

    FOR_EACH_ID(batch, &dependents) {
        if (db_integer(step->db, "SELECT uid FROM batches WHERE id = ?", sql_integer(batch)) != victim->owner)
            continue;
        if (batch != step->finished_dependent && batch_has_unfinished_jobs(step->db, batch))
            return true;
        step->finished_dependent = batch;
    }
    if (dependents.size > 0 && victim->state != JOB_SUCCEEDED)
        db_run(step->db, "UPDATE dependencies SET broken = 1 WHERE job BETWEEN ? AND ?",
               sql_integer(victim->ids.first), sql_integer(victim->ids.last));
    return false;
}

/* The file goes only after the commit, so that a crash leaves its job either whole or gone. */
static void discard_file(Step *step, JobId job, int attempt, Stream stream) {
    ShortText name = output_file_name(job, attempt, stream);

    if (faccessat(step->db->output_directory, name.text, F_OK, 0) < 0)
        return;
    db_run(step->db, "INSERT INTO discarded_files (name) VALUES (?)", sql_text(name.text));
    step->budget -= FILE_WEIGHT;
}

/* Freeing a large file's blocks takes long, and happens at its last close. */
static void remove_file(int directory, const char *name) {
    AUTO_CLOSE int file = openat(directory, name, O_RDONLY | O_CLOEXEC);

    unlinkat(directory, name, 0);
    if (lseek(file, 0, SEEK_END) >= LARGE_FILE)
        discard_fd(take_fd(&file));
}

void remove_discarded_files(Database *db) {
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

/* An outcome goes with the last of its jobs. Returns the one before it, or 0. */
static int64_t remove_outcome(Step *step, const Victim *victim, int64_t sequence) {
    Query row = db_query(
        step->db,
        "SELECT job, size, previous, attempt, length(CAST(reason AS BLOB)), stdout_size, stderr_size FROM outcomes WHERE sequence = ?",
        sql_integer(sequence));
    bool found = query_next(&row);
    IdRange ids = found ? row_span(&row) : victim->ids;
    int64_t previous = row_integer(&row), attempt = row_integer(&row), reason_size = row_integer(&row),
            sizes[STREAM_COUNT];

    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        sizes[stream] = row_integer(&row);
    query_end(&row);
    if (!found || (idrange_size(ids) > idrange_size(victim->ids) && any_job_in(step->db, ids)))
        return 0;
    for (Stream stream = 0; stream < STREAM_COUNT && victim->kind == KIND_COMMAND && attempt > 0; stream++)
        if (sizes[stream] > INLINE_OUTPUT_MAX || reason_size > 0)
            discard_file(step, ids.last, (int)attempt, stream);
    db_run(step->db, "DELETE FROM outcomes WHERE sequence = ?", sql_integer(sequence));

    Usage freed =
        outcome_usage(victim->owner, victim->kind, reason_size, sizes[STREAM_OUT], sizes[STREAM_ERR]);
    usage_change(step->db, (Usage){freed.user, -freed.output, -freed.commands});
    if (victim->kind == KIND_PAYLOAD)
        step->budget -= sizes[STREAM_OUT] / BYTES_FOR_A_SPAN;
    return previous;
}

static void remove_items(Step *step, const Victim *victim) {
    Query row = db_query(step->db, "SELECT id, size, length(words) + 1 FROM items WHERE id >= ?",
                         sql_integer(victim->ids.first));
    bool found = query_next(&row);
    IdRange ids = found ? row_span(&row) : victim->ids;
    int64_t size = row_integer(&row);

    query_end(&row);
    if (!found || any_job_in(step->db, ids))
        return;
    db_run(step->db, "DELETE FROM items WHERE id = ?", sql_integer(ids.last));
    usage_change(step->db, (Usage){victim->owner, .commands = -size});
    step->budget -= size / BYTES_FOR_A_SPAN;
}

static void note_removed(Step *step, BatchId next) {
    if (step->batch != next && step->removed > 0)
        db_run(step->db, "UPDATE batches SET removed = removed + ? WHERE id = ?",
               sql_integer(TAKE(step->removed)), sql_integer(step->batch));
    step->batch = next;
}

static void remove_victim(Step *step, const Victim *victim) {
    const Pinned *pinned = &step->removal->pinned;
    int64_t count = idrange_size(victim->ids);

    if (!victim->sequence || victim->sequence > step->removal->sequence_max)
        return;
    if (victim->pinned_by_label || idset_overlaps(&pinned->ids, victim->ids) ||
        batch_is_pinned(pinned, victim->batch, victim->sequence) || settle_dependents(step, victim)) {
        step->removal->kept += count;
        return;
    }
    if (count < idrange_size(victim->span))
        spans_isolate(step->db, victim->ids);
    db_run(step->db, "DELETE FROM jobs WHERE id = ?", sql_integer(victim->ids.last));
    for (int64_t sequence = victim->sequence; sequence;)
        sequence = remove_outcome(step, victim, sequence);
    if (victim->has_items)
        remove_items(step, victim);
    usage_change(step->db, (Usage){victim->owner, .commands = -count * job_rows_size(victim->kind)});
    note_removed(step, victim->batch);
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
        if (batch_is_pinned(&step->removal->pinned, after, INT64_MAX)) {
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
    const IdRange *next = NULL;
    Victim victim;

    removal->removed = removal->kept = 0;
    db_run(db,
           "UPDATE highest SET job = max(job, ifnull((SELECT max(id) FROM jobs), 0)),"
           " batch = max(batch, ifnull((SELECT max(id) FROM batches), 0)), sequence = ?",
           sql_integer(db->last_sequence));
    for (removal->next = removal->from;
         step.budget > 0 && (next = idset_range_from(&removal->ids, removal->next)); step.budget--) {
        bool found = find_victim(&step, (IdRange){MAX(next->first, removal->next), next->last}, &victim);
        if (found)
            remove_victim(&step, &victim);
        removal->next = (found ? victim.ids.last : next->last) + 1;
    }
    note_removed(&step, 0);
    step.budget = SPANS_A_STEP;
    if (!remove_empty_batches(&step) && !next)
        removal->next = 0;
}

static void remove_files(Database *db, StoreRequest *request) {
    (void)request;
    remove_discarded_files(db);
}

void store_remove_jobs(Store *store, Removal *removal, StoreDone done) {
    store_write(store, &removal->request,
                (StoreRequest){.apply = remove_jobs, .committed = remove_files, .done = done});
}
