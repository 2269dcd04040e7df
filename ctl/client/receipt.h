/* The daemon's first answer to a single job. */
#pragma once

#include "client/client.h"

/* Returns the receipt. If the pool is full and has its callers run their jobs, this process becomes the
 * job; unless it is `attached`, with no input and with its output on stderr. */
json_t *receive_receipt(Client *client, bool attached);
