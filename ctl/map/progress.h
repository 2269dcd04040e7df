/* map's progress bar, on standard error. */
#pragma once

#include "map/estimate.h"

typedef struct Progress {
    bool enabled;
    Usec began, drawn;
    bool visible;
    Estimate estimate;

    const char *label;
    int64_t ended, failed, total;
    bool total_is_final;
} Progress;

#define PROGRESS_INTERVAL (100 * MSEC)

/* Does nothing if it was drawn a moment ago. */
void progress_draw(Progress *progress);
void progress_erase(Progress *progress);
