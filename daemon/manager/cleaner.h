/* Deleting a set of ended jobs step by step, but for those that someone still waits for. */
#pragma once

#include "store/removal.h"

typedef struct Manager Manager;

typedef struct Cleaner {
    Manager *manager;
    bool (*goes_on)(struct Cleaner *cleaner);
    void (*done)(struct Cleaner *cleaner); /* the result of `removal` then says whether it failed */
    int64_t removed, kept;
    Removal removal;
} Cleaner;

/* Takes `jobs`. Those that have ended after `sequence_max` are left. */
void cleaner_start(Cleaner *cleaner, IdSet jobs, int64_t sequence_max);
