/* Gives the kernel back the memory that a burst of work has left free, shortly after the burst began. */
#pragma once

#include "manager/timer.h"

typedef struct Trimmer {
    Timer timer;
    unsigned events; /* since the last trim */
} Trimmer;

int trimmer_init(Trimmer *trimmer, sd_event *event);
void trimmer_note_event(Trimmer *trimmer, Usec now);
