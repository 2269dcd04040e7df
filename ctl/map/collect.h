/* Prints each of a map's outcomes once, in input order if asked, and shows the progress bar between them. */
#pragma once

#include "base/idset.h"
#include "base/tree.h"
#include "map/map.h"
#include "view/jobs.h"
#include "view/output.h"
#include "view/progress.h"

/* When held outcomes take more than this, further ones are held without their output. If the output cannot
 * be fetched again, no more jobs are added instead. */
constexpr size_t HELD_OUTPUT_MAX = 16 * MIB;

typedef struct Collector {
    Map *map;
    Printer printer;
    Progress progress;
    IdSet seen;     /* positions, from 1 */
    Buffer results; /* lines that are about to be printed */
    Tree held;
    size_t held_size;
    bool can_fetch_again; /* held output may be dropped and fetched again */
    int64_t next_position;
} Collector;

Collector collector_new(Map *map);

void collector_accept(Collector *self, json_t *outcome);
void collector_flush(Collector *self);
void collector_show_progress(Collector *self);

/* Returns the sequence number up to which everything has been printed, which is at most `latest`. */
int64_t collector_needs_from(const Collector *self, int64_t latest);

void collector_finish(Collector *self);
