/* The overview that `top` shows: each pool's status, with charts. */
#pragma once

#include <jansson.h>

#include "base/units.h"

typedef struct Dashboard {
    json_t *status; /* NULL while the daemon is away */
    json_t *charts; /* for each pool, the last figures of each series */
    Usec charted_at;
} Dashboard;

/* Adds the figures of the present status to the charts. */
void dashboard_chart(Dashboard *dashboard);

/* Leaves out workers to fit into `rows`, but may still need more. */
void dashboard_print(const Dashboard *dashboard, size_t rows);
