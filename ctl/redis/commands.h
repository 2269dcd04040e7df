/* The commands of wpd-redis, and what they share. */
#pragma once

#include <jansson.h>

#include "redis/link.h"

extern const Command command_work, command_stream_map, command_stream_status;

/* Like server_of(), but also sets up TLS and ignores SIGPIPE. */
const Server *redis_server(const Options *options);

/* Connects, or ends the program. Returns the result of summarize() in producer.lua. */
json_t *summarize_stream(Link *link);
