/* Submit. */
#include "methods/submission.h"

static void submit_free(Submission *submission) {
    submission_free(submission);
    free(submission);
}

static void on_stored(StoreRequest *request) {
    Submission *submission = container_of(request, Submission, add.request);

    if (submission_confirm(submission))
        call_reply(submission->call, submission_receipt(submission, "id", submission->add.first_id));
    submit_free(submission);
}

static void on_queued(Submission *submission, bool ok) {
    if (ok)
        store_add_jobs(submission->manager->store, &submission->add, on_stored);
    else
        submit_free(submission);
}

void method_submit(Call *call) {
    Submission *submission = NEW(Submission);

    if (!submission_read(submission, call, BATCH_SINGLE)) {
        submit_free(submission);
        return;
    }
    submission->queued = on_queued;

    /* "auto" writes nothing behind a job that has had the time to submit another. */
    const PoolLimits *limits = &admission_pool(&submission->admission)->limits;
    submission->admission.no_prefetch =
        limits->kind == KIND_PAYLOAD && limits->prefetch > 1 && calling_job(call);
    submission_begin_single(submission);
}
