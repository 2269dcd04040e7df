/* What clients are told about a pool's handlers. Each function does nothing for a pool that runs commands. */
#pragma once

#include "methods/methods.h"

/* Whether the caller is an admin or the handler's user. Only they may see what the handler prints. */
bool caller_keeps_handler(const Call *call, const char *pool);

/* Why the last new handler did not start, or NULL. */
json_t *describe_start_failure(const Call *call, const Pool *pool);
bool handler_fails_to_start(const Pool *pool);

/* Adds the members of a pool's status that concern its handler. */
void put_handler_status(json_t *object, const Call *call, const Pool *pool);

/* Appends a sentence for each thing about the pool's handlers that needs attention. */
void note_handlers(json_t *notes, const Call *call, const Pool *pool);
