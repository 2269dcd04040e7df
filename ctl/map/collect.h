/* Printing a map's outcomes, each once and if need be in order, and its progress between them. */
#pragma once

#include "base/idset.h"
#include "base/tree.h"
#include "map/map.h"
#include "map/progress.h"
#include "view/jobs.h"
#include "view/output.h"

/* Past this, outcomes that wait for their turn are held without their output, or no more jobs are added. */
#define HELD_OUTPUT_MAX ((size_t)(16 * MIB))

typedef struct Collector {
    Map *map;
    Printer printer;
    Progress progress;
    IdSet seen;     /* positions, from 1 */
    Buffer results; /* lines that are about to be printed */
    Tree held;
    size_t held_size;
    bool can_fetch_again; /* so output that waits for its turn need not be held */
    int64_t next_position;
} Collector;

Collector collector_new(Map *map);

void collector_accept(Collector *self, json_t *outcome);
void collector_flush(Collector *self);
void collector_show_progress(Collector *self);

/* The sequence number up to which all has been printed, which is at most `latest`. */
int64_t collector_needs_from(const Collector *self, int64_t latest);

void collector_finish(Collector *self);
