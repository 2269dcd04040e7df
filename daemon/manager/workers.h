/* Joins the scheduler's workers to their threads: it carries out the actions that concern a worker, and turns
 * the threads' reports into events. */
#pragma once

#include "manager/execution.h"

/* A worker whose thread exited unexpectedly. */
typedef struct Death {
    Usec time;
    char worker[sizeof((Worker){}.name)];
} Death;

typedef struct Workers {
    Scheduler *scheduler;
    Executor *executor;
    const Events *events;
    const Observers *observers;
    const WorkerContext *context;

    /* For `status`. */
    int start_error; /* why the last worker failed to start, as a negative errno */
    Death last_death;

    LogLimit log_limit;
} Workers;

void workers_start(Workers *workers, Worker *worker);
void workers_start_job(const Workers *workers, Attempt *attempt);
void workers_signal(const Workers *workers, const Action *action);
void workers_dismiss(const Workers *workers, const Worker *worker);
void workers_write_off(Workers *workers, const Worker *worker);

/* Starts the thread for an attempt from core/adoption.h. Logs what goes wrong. */
int workers_start_adopted(const Workers *workers, const Attempt *attempt, Runner runner);

/* After a REPORT_EXITED, the caller carries out the scheduler's actions and then calls workers_release(). */
void workers_hear(Workers *workers, Report *report);
void workers_release(Workers *workers, const Report *exited);

/* The running job that this process belongs to, as worker_as_waiter() names it, or 0. */
JobId workers_job_of_process(const Workers *workers, pid_t process);
