/* The checks of a job's pool and needs. A submission, an edit and a retry all have to pass them. */
#pragma once

#include "core/scheduler.h"
#include "proto/errors.h"

typedef struct Refusal {
    Error error;
    char *reason; /* NULL if nothing is refused; the caller frees it */
} Refusal;

/* `config` is the path of the file that has the settings. */
Refusal vet_right_to_pool(const Settings *settings, const char *config, const char *pool,
                          const Identity *user);
Refusal vet_needs(const Settings *settings, const char *config, const Words *needs);

/* Whether a job of this subqueue could ever start. */
Refusal vet_subqueue(const Subqueue *subqueue);
