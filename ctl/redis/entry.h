/* Converts an entry's payload to an item for the daemon. A payload comes from the network, so it must
 * never choose the program or become an option. */
#pragma once

#include "base/buffer.h"
#include "base/words.h"

/* Returns NULL, or why these words cannot be the command for a stream. */
const char *entry_check_command(const Words *words);

/* Both return NULL, or why the payload cannot be used, for the caller to free. */
char *entry_check_argument(const Words *words, Slice payload);
char *entry_add_payload(Buffer *lines, Slice payload, bool is_text);
