/* The batches that are still getting items from a `map`.
 *
 * A batch that was open when the last daemon went is an orphan. Its client has a few seconds to come back,
 * and after that the batch is cut short. */
#pragma once

#include "core/scheduler.h"
#include "manager/observers.h"
#include "manager/timer.h"
#include "store/writes.h"

typedef struct OpenInput {
    ListNode node;
    BatchId batch;
    void (*cancel)(struct OpenInput *open_input);
} OpenInput;

typedef struct OpenInputs {
    Scheduler *scheduler;
    Store *store;
    const Observers *observers;
    List list;
    IdSet orphans;
    Timer timer;
} OpenInputs;

int open_inputs_init(OpenInputs *inputs, sd_event *event, Scheduler *scheduler, Store *store,
                     const Observers *observers);
void open_inputs_clear(OpenInputs *inputs);

/* Starts the time that the clients of `orphans` have to come back. */
void open_inputs_await_orphans(OpenInputs *inputs, Usec now);

void open_inputs_add(OpenInputs *inputs, OpenInput *input);
OpenInput *open_inputs_find(const OpenInputs *inputs, BatchId batch);

/* Makes the batch take no more items, whether or not a client is feeding it. */
void open_inputs_cancel(OpenInputs *inputs, BatchId batch);

/* Stores that a batch's input has ended early, and then tells the scheduler and the observers. */
void open_inputs_store_end(const OpenInputs *inputs, BatchId batch, InputState input);
