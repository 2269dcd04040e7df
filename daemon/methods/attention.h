/* The notes in `wpctl status` about things that need attention. Both functions append to `notes`. */
#pragma once

#include <jansson.h>

#include "manager/manager.h"

void attention_for_daemon(json_t *notes, const Call *call);
void attention_for_pool(json_t *notes, const Call *call, const Pool *pool);

/* The caller's jobs that have failed lately, or everyone's for an admin. `pool` may be NULL. */
void attention_for_failures(json_t *notes, const Call *call, const Pool *pool);
