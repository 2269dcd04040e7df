/* A blocking connection to Redis. Only one thread may use it. */
#pragma once

#include <hiredis/hiredis.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/units.h"
#include "redis/server.h"

#define AUTO_REPLY CLEANUP(reply_free)
#define AUTO_REQUEST CLEANUP(request_free)
#define AUTO_LINK CLEANUP(link_free)

typedef struct Request {
    Buffer bytes; /* of its words */
    ARRAY_OF(size_t) sizes;
} Request;

void request_add(Request *request, Slice word);
void request_add_text(Request *request, const char *word);
void request_add_number(Request *request, int64_t number);
void request_append(Request *request, const Request *more);
size_t request_count(const Request *request);
void request_free(Request *request);

void reply_free(redisReply **reply);

static inline Slice reply_text(const redisReply *reply) {
    return (Slice){reply->str, reply->len};
}

/* Looks in a list of names and values. The result's `data` is NULL if there is no such field. */
Slice reply_field(const redisReply *fields, const char *name);

typedef struct Link {
    const Server *server;
    const char *script;
    Usec backoff_max; /* 0 for the default */

    redisContext *context; /* NULL while it is closed */
    char *digest;          /* of the script */
    char *problem, *told;  /* why it last closed, and the last such cause that was shown */
    Usec opened_at, backoff;
} Link;

/* A permanent error, such as a wrong password, ends the program. Any other error closes the link. */
bool link_open(Link *link);
void link_require(Link *link); /* opens the link; any error ends the program */
void link_close(Link *link);
void link_free(Link *link);

/* Retries with back-off, until the deadline or until `interrupt` is readable (-1 for none). */
bool link_reopen(Link *link, Usec deadline, int interrupt);

/* link_receive() and link_call() return NULL if the link is closed. */
void link_send(Link *link, const Request *request);
redisReply *link_receive(Link *link);
redisReply *link_call(Link *link, const Request *request);

/* Begins a call of the link's script. The link must have been opened once, to load the script. The call
 * names the stream's own keys, and `further_key` unless that is NULL. */
Request link_request(const Link *link, const char *operation, const char *further_key);

/* Builds an XREAD that blocks for at most `timeout`. */
Request read_request(const char *stream, const char *after, int64_t count, Usec timeout);

/* Warns if the server is set up to lose data, and ends the program if it is too old. */
void link_check_durability(Link *link);

/* Returns a random name that no other machine or process has. */
char *random_name();
