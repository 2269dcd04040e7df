/* Joins the scheduler's workers to their threads. */
#pragma once

#include "exec/worker.h"
#include "manager/manager.h"

void workers_start(Manager *manager, Worker *worker);
void workers_stop(Worker *worker);
void workers_hear(Manager *manager, Report *report);
void workers_signal(const Manager *manager, const Worker *worker, JobId job, int signal);
void workers_write_off(Manager *manager, const Worker *worker);

/* The running job that this process belongs to, or 0. */
JobId workers_job_of_process(const Manager *manager, pid_t process);
