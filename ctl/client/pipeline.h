/* Calls whose replies are not waited for, so that a slow or absent daemon never holds up the caller. */
#pragma once

#include "base/array.h"
#include "client/client.h"

typedef struct Answer {
    int64_t tag;       /* as given with the call */
    json_t *reply;     /* NULL if the call failed */
    const char *error; /* why it failed */
    bool is_lost;      /* the daemon went away instead of answering */
} Answer;

typedef void OnAnswer(void *context, const Answer *answer);

typedef struct PendingCall {
    OnAnswer *on_answer;
    int64_t tag;
} PendingCall;

typedef struct Pipeline {
    Client client;
    void *context;
    ARRAY_OF(PendingCall) pending; /* the oldest first */
} Pipeline;

/* Connects again if the daemon was lost. Returns whether calls can be sent. */
bool pipeline_connect(Pipeline *pipeline);

/* Takes the reference to `parameters`. A call with `more` gets an answer for each of its replies. */
void pipeline_send(Pipeline *pipeline, const char *method, json_t *parameters, bool more, PendingCall call);

/* The descriptor to poll, or -1. When it is readable, call pipeline_receive(). */
int pipeline_fd(const Pipeline *pipeline);
void pipeline_receive(Pipeline *pipeline);

void pipeline_close(Pipeline *pipeline);
