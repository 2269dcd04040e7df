/* Keeps logs within log_max, user_storage_max and the free disk space, and builds the writes that store them.
 */
#include "manager/notes.h"

#include "base/text.h"
#include "store/logs.h"

constexpr Usec GATHER_TIME = 20 * MSEC;

typedef struct LogWrite {
    AppendLogs append;
    Notes *notes;
} LogWrite;

static Quota *quota_of(const Notes *notes, uid_t owner) {
    return users_get(notes->users, owner)->storage.output;
}

static void on_stored(StoreRequest *request) {
    AUTO_FREE LogWrite *write = container_of(request, LogWrite, append.request);
    Outcomes *outcomes = write->notes->outcomes;
    RangeArray ranges = {};

    ARRAY_FOR_EACH(addition, &write->append.additions) {
        quota_of(write->notes, addition->owner)->used -= (int64_t)addition->text.size;
        outcomes->unstored_results -= addition->text.size;
        ranges_add(&ranges, (IdRange){addition->job, addition->job});
        buffer_free(&addition->text);
    }
    ARRAY_FREE(&write->append.additions);

    AUTO_IDSET IdSet jobs = idset_of_ranges(&ranges);
    observers_tell_jobs(outcomes->observers, &jobs);
}

static void send_logs(Notes *notes) {
    if (notes->unsent.size == 0)
        return;

    LogWrite *write = NEW(LogWrite);
    write->notes = notes;
    for (JobNotes *of_job; (of_job = LIST_POP(&notes->unsent, JobNotes, in_unsent));) {
        const Assignment *assignment = of_job->assignment;
        ARRAY_ADD(&write->append.additions,
                  (LogAddition){assignment->id, assignment->attempt, assignment->batch->owner.uid,
                                TAKE(of_job->unsent)});
    }
    store_append_logs(notes->outcomes->store, &write->append, on_stored);
}

static void on_timer(Timer *timer) {
    send_logs(container_of(timer, Notes, timer));
}

int notes_init(Notes *notes, sd_event *event, Outcomes *outcomes, Users *users) {
    *notes = (Notes){outcomes, users};
    return timer_init(&notes->timer, event, on_timer);
}

static bool disk_has_room(const Notes *notes) {
    const Store *store = notes->outcomes->store;
    int64_t available = store_disk_available(store), unstored = (int64_t)notes->outcomes->unstored_results;

    return !store_disk_is_full(store) &&
           (available == 0 || available - unstored >= disk_left_free(notes->users->instance->disk_size));
}

/* Once a log has been cut nothing is added, so that it has no gap. The line that says so is kept beyond the
 * limits. */
static void add_to_log(Notes *notes, JobNotes *of_job, Slice text, int64_t log_max) {
    Quota *quota = quota_of(notes, of_job->assignment->batch->owner.uid);
    bool has_room = disk_has_room(notes);
    int64_t below_log_max = MAX(log_max - of_job->log_size, 0);
    int64_t taken = has_room ? quota_take(quota, MIN((int64_t)text.size, below_log_max)) : 0;
    size_t before = of_job->unsent.size, kept = utf8_cut(text, (size_t)taken);

    buffer_add(&of_job->unsent, text.data, kept);
    of_job->log_is_cut = kept < text.size;
    if (of_job->log_is_cut)
        buffer_printf(&of_job->unsent, "%s[the log is cut here, %s]\n",
                      kept > 0 && text.data[kept - 1] != '\n' ? "\n" : "",
                      !has_room                ? "as the disk is full"
                      : taken == below_log_max ? "at log_max"
                                               : "at user_storage_max");

    size_t added = of_job->unsent.size - before;
    quota->used += (int64_t)added - taken;
    of_job->log_size += (int64_t)added;
    notes->outcomes->unstored_results += added;
    if (before == 0)
        list_append(&notes->unsent, &of_job->in_unsent);
    if (notes->timer.due == NEVER)
        timer_set(&notes->timer, notes->outcomes->scheduler->now + GATHER_TIME);
}

void notes_add(Notes *notes, JobNotes *of_job, const Note *note, int64_t log_max) {
    of_job->assignment = note->assignment;
    if (note->progress >= 0) {
        of_job->has_progress = true;
        of_job->progress = note->progress;
    }
    if (note->message) {
        free(of_job->message);
        of_job->message = note->message[0] ? xstrdup(note->message) : nullptr;
    }
    if (note->log.size > 0 && !of_job->log_is_cut)
        add_to_log(notes, of_job, slice_of(&note->log), log_max);
}

void notes_end(Notes *notes, JobNotes *of_job) {
    if (of_job->unsent.size > 0)
        send_logs(notes);
    free_and_clear(&of_job->message);
}
