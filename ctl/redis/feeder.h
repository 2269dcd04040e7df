/* `wpd-redis work`: one thread between a stream and the local daemon.
 *
 * All that matters is in Redis or in the daemon. So when either goes, the feeder forgets its takes, and
 * finds them again as it does when it starts. */
#pragma once

#include "base/list.h"
#include "base/words.h"
#include "client/client.h"
#include "redis/link.h"
#include "redis/pace.h"

typedef struct Feeder {
    const Options *options;
    char *machine;
    Words words;        /* of the command, if it has one */
    json_t *parameters; /* of OpenBatch */

    Link link;
    Client control; /* for calls that are answered at once */
    bool lost_daemon;

    List takes;
    Request steps; /* of feeder.lua's settle(), which are yet to be sent */
    Pace pace;
    int64_t finished;
} Feeder;

/* Returns NULL if it failed, and notes if that is because the daemon has gone. */
json_t *feeder_ask(Feeder *feeder, const char *method, json_t *parameters);

/* Returns an array of the jobs on all of List's pages, or of as many as came before a failure. */
json_t *feeder_list(Feeder *feeder, json_t *selection);

/* The start of a call of feeder.lua about a machine, which is nearly always its own. */
Request feeder_request(const Feeder *feeder, const char *operation, const char *machine);

/* A step has one argument or two. Those of `finish` follow the id, and are fields of the result. */
void feeder_add_step(Feeder *feeder, const char *step, const char *first, const char *second);
void feeder_add_result(Feeder *feeder, const char *id, const Request *fields, const char *holder);

/* Sends the steps. */
void feeder_settle(Feeder *feeder);
