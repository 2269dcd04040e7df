/* A feed is the connection through which a `map` adds items to its batch. */
#pragma once

#include "methods/methods.h"

/* Cancels the feeds whose next jobs the selection would match, and returns their number. */
int64_t feeds_close(Manager *manager, const Selection *selection);
