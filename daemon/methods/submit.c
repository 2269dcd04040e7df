/* Submit. */
#include "methods/submission.h"

typedef struct Submit {
    Submission submission;
    Call *call;
} Submit;

static void submit_free(Submit *self) {
    submission_free(&self->submission);
    free(self);
}

static void on_stored(StoreRequest *request) {
    Submit *self = OWNER(request, Submit, submission.add.request);

    if (submission_confirm(&self->submission, self->call))
        call_reply(self->call, submission_receipt(&self->submission, "id", self->submission.add.first_id));
    submit_free(self);
}

void method_submit(Call *call) {
    Submit *self = NEW(Submit);

    self->call = call;
    if (!submission_read(&self->submission, call, BATCH_SINGLE) ||
        !submission_queue_one(&self->submission, call, on_stored))
        submit_free(self);
}
