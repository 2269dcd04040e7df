/* The daemon's log, which goes to the journal under systemd and to standard error elsewhere. Any thread may
 * write to it.
 *
 * After log_start(), messages are queued for a writer thread, so a stalled reader of the log blocks no other
 * thread. When the queue is full, messages are dropped and counted. */
#pragma once

#include <syslog.h>

#include "base/util.h"

/* What a message is about. Each part is optional, and becomes a field of the journal entry. */
typedef struct LogSubject {
    const char *pool, *worker;
    int64_t job;
} LogSubject;

void log_open(bool verbose);
bool log_is_verbose();

/* Starts the writer thread. Returns a negative errno if the thread cannot be created. */
int log_start();

/* Waits for the queued messages to be written; call it before exiting. It gives up after a second, in case
 * the log's reader has stalled. */
void log_flush();

int64_t log_dropped_count();

/* Returns a copy of the latest LOG_ERR message for the caller to free, or NULL if there has been none. */
char *log_last_error();

void log_about(int priority, LogSubject subject, const char *format, ...) PRINTF_LIKE(3);

#define log_info(...) log_about(LOG_INFO, (LogSubject){}, __VA_ARGS__)
#define log_warning(...) log_about(LOG_WARNING, (LogSubject){}, __VA_ARGS__)
#define log_error(...) log_about(LOG_ERR, (LogSubject){}, __VA_ARGS__)

/* Logs an error and evaluates to `error`, for use in `return log_failure(r, ...)`. */
#define log_failure(error, ...)                                                                              \
    ({                                                                                                       \
        int logged_error = (error);                                                                          \
        log_error(__VA_ARGS__);                                                                              \
        logged_error;                                                                                        \
    })

/* A rate limit that keeps one kind of message from flooding the log. All zeros is ready for use. The fields
 * are atomic, so any number of threads may pass the same limit to log_limit_allows(). */
typedef struct LogLimit {
    _Atomic int64_t window_end;
    _Atomic int64_t count;
} LogLimit;

/* Counts a message, and returns whether to log it. When the limit is first exceeded, it logs a notice that
 * uses `kind` to name the suppressed messages, such as "jobs that fail". A verbose log has no limit. */
bool log_limit_allows(LogLimit *limit, const char *kind);
