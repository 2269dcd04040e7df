/* The durable store, as the main thread uses it. Nothing here waits for the disk but opening, starting and
 * closing.
 *
 * A writing thread commits all that gathered during its last commit as one transaction, in order. So a
 * lone job pays for one flush and a flood for almost none. A reading thread has a connection of its own,
 * so that a listing never holds up a commit. */
#pragma once

#include "base/buffer.h"
#include "base/mailbox.h"
#include "base/units.h"
#include "store/usage.h"

typedef struct Database Database;
typedef struct Store Store;
typedef struct StoreRequest StoreRequest;

typedef enum StoreResult {
    STORE_DONE,
    STORE_FAILED,    /* it has not happened, and will not */
    STORE_UNCERTAIN, /* a flush failed: after a crash it may turn out to have happened */
} StoreResult;

typedef void (*StoreStep)(Database *db, StoreRequest *request);
typedef void (*StoreDone)(StoreRequest *request);

/* Embedded in each kind of request, which the caller keeps alive and leaves alone until `done`. */
struct StoreRequest {
    ListNode node;
    StoreStep apply;                     /* a write may be applied again after a rollback */
    StoreStep committed;                 /* outside the transaction */
    bool (*shed)(StoreRequest *request); /* for a full disk: returns whether it has left something out */
    StoreDone done;                      /* on the main thread */
    bool retries_forever; /* a write that records a fact: it cannot be refused, and is tried until it succeeds
                           */
    bool adds_jobs;       /* a write that a full disk refuses */
    bool deferrable;      /* a write that no client is waiting for */
    bool unfinished;      /* a read that has more to do, after others have had a turn */
    int64_t sending;      /* the number of the flush that sends it off */
    StoreResult result;
    UsageArray usage_changes; /* the caller of store_complete() takes them first */
    char problem[120];
};

/* Finished requests arrive in `completions`; see store_complete(). Logs what goes wrong. */
int store_open(const char *path, int output_directory, Mailbox *completions, Store **result);
int store_start(Store *store);

/* Returns false if some facts could not be written. */
bool store_close(Store *store);

/* Sends off the requests made so far. With `hold`, writes stay if all of them are patient. */
void store_flush(Store *store, bool hold);
void store_complete(Store *store, StoreRequest *request);
bool store_is_idle(const Store *store);

/* A write that has not been sent off can still take on more. If it is the latest, that changes no order. */
bool store_is_unsent(const Store *store, const StoreRequest *write);
bool store_is_latest_unsent(const Store *store, const StoreRequest *write);

bool store_is_failing(const Store *store);
bool store_disk_is_full(const Store *store);
int64_t store_disk_available(const Store *store); /* in bytes, as of the last commit; 0 if it is not known */

/* That writes are failing or slow, as a sentence for the caller to free; or NULL. */
char *store_describe_error(const Store *store, Usec now);

/* `done` is called when all earlier writes are on disk or refused. Unless it `retries for ever`, also when
 * they fail.
 */
void store_barrier(Store *store, StoreRequest *request, bool retries_forever, StoreDone done);

/* For the rest of the store. */
void store_write(Store *store, StoreRequest *request, StoreRequest with);
void store_read(Store *store, StoreRequest *request, StoreRequest with);
void store_read_now(Database *db, StoreRequest *request, StoreStep read); /* on the thread of `db` */
Database *store_database(Store *store);                                   /* only before store_start() */
