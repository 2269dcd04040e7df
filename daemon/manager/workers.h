/* Joins the scheduler's workers to their threads. */
#pragma once

#include "exec/worker.h"
#include "manager/manager.h"

void workers_start(Manager *manager, Worker *worker);
void workers_stop(Worker *worker);
void workers_hear(Manager *manager, const Report *report);
void workers_abandon_job(Manager *manager, Attempt *attempt);

/* The running job that this process belongs to, or 0. */
JobId workers_job_of_process(const Manager *manager, pid_t process);
