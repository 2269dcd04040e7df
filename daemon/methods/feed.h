/* A feed is a batch that its connection is still adding items to. */
#pragma once

#include "base/words.h"
#include "manager/open_inputs.h"
#include "manager/pins.h"
#include "methods/submission.h"

typedef struct Feed {
    OpenInput open_input;
    Submission submission;
    Hook session;
    Pin *pin; /* NULL unless its caller waits for the jobs */
    char *label;
    InputState input;

    /* When a batch is submitted again under its key, the items that it has are only compared. */
    int64_t known_items;
    uint64_t digest;
    bool takes_no_more;

    /* A job that feeds a batch and waits for it lends its place for as long as the connection lasts. */
    IdSet jobs;
    Wait wait;

    /* Of the call in progress. */
    Words items;
    const char *next_item;
    int64_t items_left;
    bool last;
} Feed;

/* Cancels the feeds whose next jobs the selection would match, and returns their number. */
int64_t feeds_close(Manager *manager, const Selection *selection);

/* For OpenBatch. */
void feed_free(Feed *feed);
void feed_queued(Submission *submission, bool ok);
void feed_cancel(OpenInput *open_input);
void feed_disconnect(Hook *session);
