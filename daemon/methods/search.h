/* What the methods for many jobs share: from a call's parameters to the ids of the jobs that it means. */
#pragma once

#include "manager/pins.h"
#include "methods/methods.h"
#include "store/select.h"

typedef struct Search {
    Call *call;
    Selection selection;
    bool selective; /* the call gave ids, or some part of a selection */

    /* If not `ok`, the call has been failed. */
    void (*done)(struct Search *search, bool ok);

    StoreRequest barrier;
    SelectJobs select; /* the result is its `matches` */
} Search;

/* params_accept() is left to the method. */
void search_read(Search *search, Call *call, void (*done)(Search *search, bool ok));

/* Takes in every user's jobs. */
void search_widen(Search *search);

/* Sees all that happened before. If the store cannot be written it waits, if it `retries for ever`, or else
 * makes do with what is there. */
void search_start(Search *search, bool retries_forever);

/* Makes later searches mean just the jobs that the last one found. */
void search_fix(Search *search);

/* Keeps what it means from being deleted; see methods/pin.h. Before the search, that is only its ids, its
 * label and its batch. */
Pin *search_protect(const Search *search);

/* For ids, which may be anyone's. Both fail the call when they return false. The second minds only jobs that
 * are unfinished. */
bool search_require_own_jobs(const Search *search);
bool search_require_admin_for_others(const Search *search, const char *to_do);

void search_fail_empty(const Search *search);
void search_free(Search *search);
