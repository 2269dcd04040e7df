/* Splits a handler's output into lines for the daemon's log, and keeps the end of it. */
#include "exec/handler_log.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/fd.h"

constexpr int READ_SIZE = 64 * KIB;
constexpr int LINE_SIZE_MAX = 1000;
constexpr int TAIL_SIZE_MAX = 4 * KIB;
constexpr int LAST_READS_MAX = 16; /* an unrelated process that was passed the pipe may write for ever */

static void log_line(const HandlerLog *log, Slice line) {
    LogSubject subject = log->subject;

    if (monotonic_now() < log->limited_until && !log_limit_allows(log->limit, "handlers that fail to start"))
        return;
    if (subject.job)
        log_about(LOG_INFO, subject, "%s: job %" PRId64 ": %.*s", subject.pool, subject.job, (int)line.size,
                  line.data);
    else
        log_about(LOG_INFO, subject, "%s: %.*s", subject.pool, (int)line.size, line.data);
}

static void log_lines(HandlerLog *log, bool unfinished_too) {
    while (!log->held_until && log->logged < log->tail.size) {
        const char *line = log->tail.data + log->logged;
        size_t left = log->tail.size - log->logged;
        const char *end = memchr(line, '\n', MIN(left, LINE_SIZE_MAX));
        if (!end && left < LINE_SIZE_MAX && !unfinished_too)
            return;

        size_t length = end ? (size_t)(end - line) : MIN(left, LINE_SIZE_MAX);
        if (length > 0)
            log_line(log, (Slice){line, length});
        log->logged += length + (end != nullptr);
    }
}

static void trim_tail(HandlerLog *log) {
    Buffer *tail = &log->tail;

    if (tail->size <= TAIL_SIZE_MAX)
        return;
    size_t dropped = tail->size - TAIL_SIZE_MAX;
    const char *line_end = memchr(tail->data + dropped, '\n', TAIL_SIZE_MAX / 2);
    dropped = line_end ? (size_t)(line_end + 1 - tail->data) : dropped;
    buffer_drop_front(tail, dropped);
    log->logged -= MIN(log->logged, dropped);
}

bool handler_log_read(HandlerLog *log) {
    size_t before = log->tail.size;
    ssize_t got = read_some(log->pipe, &log->tail, READ_SIZE);

    if (got <= 0 && got != -EAGAIN)
        close_fd(&log->pipe);
    buffer_replace(&log->tail, before, '\0', ' ');
    if (log->tail.size > TAIL_SIZE_MAX && log->held_until != NEVER)
        log->held_until = 0; /* or the first lines would be lost */
    log_lines(log, false);
    trim_tail(log);
    return got > 0;
}

void handler_log_release(HandlerLog *log) {
    log->held_until = 0;
    log_lines(log, false);
}

Buffer handler_log_finish(HandlerLog *log) {
    for (int reads = 0; reads < LAST_READS_MAX && log->pipe >= 0 && handler_log_read(log); reads++)
        continue;
    log_lines(log, true);
    close_fd(&log->pipe);
    log->logged = 0;
    return TAKE(log->tail);
}
