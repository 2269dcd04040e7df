/* A feed is a batch that its connection is still adding items to. */
#pragma once

#include "methods/methods.h"

/* Cuts short the feeds whose next jobs the selection would match, and returns their number. */
int64_t feeds_close(Manager *manager, const Selection *selection);
