/* Joins the scheduler's workers to their threads. */
#pragma once

#include "exec/worker.h"
#include "manager/manager.h"

void workers_start(Manager *manager, Worker *worker);
void workers_stop(Worker *worker);
void workers_hear(Manager *manager, const Report *report);
