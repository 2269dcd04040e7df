/* The store's tables, and how an older store comes to have them. */
#pragma once

#include "store/database.h"

/* Makes an empty file a store, or migrates an older one. Any other file is refused and left as it is. Returns
 * the format that it found. */
int64_t schema_prepare(Database *db);
