/* What someone should know of, in sentences. */
#pragma once

#include <jansson.h>

#include "manager/manager.h"

void attention_for_daemon(json_t *notes, const Manager *manager);
void attention_for_pool(json_t *notes, const Manager *manager, const Pool *pool);

/* How long a running job has printed nothing and used no CPU time, if that is worth a mention; or 0. */
Usec attempt_stillness(const Scheduler *scheduler, const Attempt *attempt);
