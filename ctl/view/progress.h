/* The progress bar of map and wait, on standard error. */
#pragma once

#include "view/estimate.h"

typedef struct Progress {
    bool enabled;
    Usec began, drawn;
    bool visible;
    Estimate estimate;

    const char *label;
    int64_t ended, failed, total;
    int64_t ended_before; /* before `began`, so that they say nothing about the pace */
    bool total_is_final;
} Progress;

constexpr Usec PROGRESS_INTERVAL = 100 * MSEC;

/* Does nothing if it was drawn a moment ago. */
void progress_draw(Progress *progress);
void progress_erase(Progress *progress);
