/* Turns a call's ids or selection into a set of jobs, for the methods that work on many jobs. */
#pragma once

#include "manager/pins.h"
#include "methods/methods.h"
#include "store/select.h"

typedef struct Search {
    Call *call;
    Selection selection;
    IdSet required; /* the ids that have to exist, unlike those of ranges */
    bool selective; /* the call gave ids, or some part of a selection */

    /* If not `ok`, the call has been failed. */
    void (*done)(struct Search *search, bool ok);

    StoreRequest barrier;
    SelectJobs select; /* the result is its `matches` */
} Search;

/* The method then reads its own parameters, and calls search_accept(). */
void search_read(Search *search, Call *call, void (*done)(Search *search, bool ok));

/* Checks the parameters, and the caller's right to name an owner. If it returns false, the call has been
 * failed. */
bool search_accept(const Search *search);

/* Takes in every user's jobs. */
void search_widen(Search *search);

/* Starts the search once all earlier writes are committed. If the store cannot be written, the search waits
 * if `retries_forever` is set, and otherwise uses what is already stored. */
void search_start(Search *search, bool retries_forever);

/* Gives the selection the states that only the scheduler knows. search_start() does that by itself. */
void search_note_live_states(Search *search);

/* Makes later searches mean just the jobs that the last one found. */
void search_fix(Search *search);

/* Pins the jobs that the search means; see methods/pin.h. Before the search has run, only its ids, its label
 * and its batch can be pinned. */
Pin *search_protect(const Search *search);

/* These check the caller's right to jobs named by id, which may be anyone's. Both fail the call when they
 * return false. The second checks only unfinished jobs. */
bool search_require_own_jobs(const Search *search);
bool search_require_admin_for_others(const Search *search, const char *to_do);

void search_fail_empty(const Search *search);
void search_free(Search *search);
