/* Keeps the list of open batches, and closes those whose clients have not come back. */
#include "manager/open_inputs.h"

constexpr Usec RECONNECT_GRACE = 3 * SECOND;

typedef struct InputEnd {
    CutBatchShort cut;
    const OpenInputs *inputs;
} InputEnd;

static void on_end_stored(StoreRequest *request) {
    AUTO_FREE InputEnd *end = container_of(request, InputEnd, cut.request);

    scheduler_input_ended(end->inputs->scheduler, end->cut.batch);
    observers_tell_all(end->inputs->observers);
}

void open_inputs_store_end(const OpenInputs *inputs, BatchId batch, InputState input) {
    InputEnd *end = NEW(InputEnd);

    *end = (InputEnd){{.batch = batch, .input = input}, inputs};
    store_cut_batch_short(inputs->store, &end->cut, on_end_stored);
}

static void cut_orphans_short(Timer *timer) {
    OpenInputs *inputs = container_of(timer, OpenInputs, timer);

    FOR_EACH_ID(batch, &inputs->orphans)
        open_inputs_store_end(inputs, batch, INPUT_CUT_SHORT);
    idset_free(&inputs->orphans);
}

int open_inputs_init(OpenInputs *inputs, sd_event *event, Scheduler *scheduler, Store *store,
                     const Observers *observers) {
    *inputs = (OpenInputs){scheduler, store, observers};
    return timer_init(&inputs->timer, event, cut_orphans_short);
}

void open_inputs_clear(OpenInputs *inputs) {
    timer_clear(&inputs->timer);
    idset_free(&inputs->orphans);
}

void open_inputs_await_orphans(OpenInputs *inputs, Usec now) {
    if (inputs->orphans.size > 0)
        timer_set(&inputs->timer, now + RECONNECT_GRACE);
}

void open_inputs_add(OpenInputs *inputs, OpenInput *input) {
    idset_remove(&inputs->orphans, input->batch);
    list_append(&inputs->list, &input->node);
}

OpenInput *open_inputs_find(const OpenInputs *inputs, BatchId batch) {
    LIST_FOR_EACH(OpenInput, input, &inputs->list, node)
        if (input->batch == batch)
            return input;
    return nullptr;
}

void open_inputs_cancel(OpenInputs *inputs, BatchId batch) {
    OpenInput *input = open_inputs_find(inputs, batch);

    if (input)
        input->cancel(input);
    else
        open_inputs_store_end(inputs, batch, INPUT_CANCELLED);
}
