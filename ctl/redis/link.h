/* A connection to Redis. It blocks, and belongs to one thread. */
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

typedef struct Link {
    const Server *server;
    const char *script;
    Usec backoff_max; /* 0 for the default */

    redisContext *context; /* NULL while it is closed */
    char *digest;          /* of the script */
    char *problem, *told;  /* why it last closed, and the last such cause that was shown */
    Usec opened_at, backoff;
} Link;

/* Trouble that time cannot mend, such as a wrong password, ends the program. Any other closes the link. */
bool link_open(Link *link);
void link_require(Link *link); /* any trouble does */
void link_close(Link *link);
void link_free(Link *link);

/* Tries again and again, until the deadline or until `interrupt` is readable (-1 for none). */
bool link_reopen(Link *link, Usec deadline, int interrupt);

/* Those with a reply return NULL if the link is closed. */
void link_send(Link *link, const Request *request);
redisReply *link_receive(Link *link);
redisReply *link_call(Link *link, const Request *request);

/* The start of a call of the link's script, which has been open before. It names the stream's own keys, and
 * one more unless that is NULL. */
Request link_request(const Link *link, const char *operation, const char *further_key);

/* A read of a stream, which waits for an entry for at most that long. */
Request read_request(const char *stream, const char *after, int64_t count, Usec patience);

/* Says if the server is set up to lose data, and ends the program if it is too old. */
void link_check_durability(Link *link);

/* One that no other machine or run has. */
char *random_name(void);
