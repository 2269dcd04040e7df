/* TLS for rediss:// URLs. It is available only if hiredis was built with it. */
#pragma once

#include <hiredis/hiredis.h>

#include "redis/server.h"

/* Ends the program if TLS is not available. */
void tls_require(const Server *server);

/* Starts TLS on the connection. A failure is reported in `context->err`. */
void tls_begin(redisContext *context, const Server *server);
