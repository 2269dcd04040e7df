/* The daemon's log: the journal under systemd, standard error elsewhere. Any thread may write.
 *
 * After log_start(), messages are queued for a thread of the log's own, so a reader that stalls holds up no
 * other thread. When the queue is full, messages are dropped and counted. */
#pragma once

#include <syslog.h>

#include "base/util.h"

/* What a message is about. Each part is optional, and becomes a field of the journal entry. */
typedef struct LogSubject {
    const char *pool, *worker;
    int64_t job;
} LogSubject;

void log_open(bool verbose);
bool log_is_verbose(void);

/* Returns a negative errno if there is no thread to be had. */
int log_start(void);

/* Before the process exits. It waits only a moment for a reader that has stalled. */
void log_flush(void);

int64_t log_dropped_count(void);

/* The latest message of the priority LOG_ERR, for the caller to free; or NULL. */
char *log_last_error(void);

void log_about(int priority, LogSubject subject, const char *format, ...) PRINTF_LIKE(3);

#define log_info(...) log_about(LOG_INFO, (LogSubject){0}, __VA_ARGS__)
#define log_warning(...) log_about(LOG_WARNING, (LogSubject){0}, __VA_ARGS__)
#define log_error(...) log_about(LOG_ERR, (LogSubject){0}, __VA_ARGS__)

/* Logs an error and has the value `error`, for `return log_failure(r, ...)`. */
#define log_failure(error, ...)                                                                              \
    ({                                                                                                       \
        int logged_error = (error);                                                                          \
        log_error(__VA_ARGS__);                                                                              \
        logged_error;                                                                                        \
    })

/* Keeps one kind of message from flooding the log. All zeros is ready for use. Threads may share one. */
typedef struct LogLimit {
    _Atomic int64_t window_end;
    _Atomic int64_t count;
} LogLimit;

/* `kind` names the messages for the line that says that more are left out, such as "jobs that fail". */
bool log_limit_allows(LogLimit *limit, const char *kind);
