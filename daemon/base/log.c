/* Formats log messages on the calling thread, and queues them for a writer thread. */
#include "base/log.h"

#define SD_JOURNAL_SUPPRESS_LOCATION

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <systemd/sd-journal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/list.h"
#include "base/text.h"
#include "base/words.h"

constexpr int LIMIT_BURST = 50;
constexpr Usec LIMIT_WINDOW = 30 * SECOND;
constexpr Usec FLUSH_TIMEOUT = SECOND;

/* Notices and worse have room of their own, so that a handler that prints much cannot crowd them out. */
constexpr size_t QUEUE_SIZE_MAX = MIB;
constexpr size_t ROOM_FOR_NOTICES = 256 * KIB;

/* Once an entry is queued, only the writer thread may touch `text`, which it reads without the lock. Any
 * thread that holds `queue.lock` may touch the other fields. */
typedef struct LogEntry {
    ListNode node;
    Words text;            /* for the journal, one word per field; otherwise one line of plain bytes */
    int64_t dropped_after; /* how many messages were dropped while this entry was last in the queue */
} LogEntry;

/* Shared by all threads. A thread must hold `lock` to touch any other field. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t filled, emptied;
    bool has_thread;
    List entries; /* the first entry stays in the list while it is being written */
    size_t size;  /* bytes of text in `entries` */
    int64_t dropped;
    char *last_error;
} queue = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER};

/* log_open() sets these before any other thread starts. After that, all threads only read them. */
static bool to_journal, verbose_log;

void log_open(bool verbose) {
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat stream;

    verbose_log = verbose;
    /* JOURNAL_STREAM may have been inherited, so trust it only if it matches the current standard error. */
    if (journal && fstat(STDERR_FILENO, &stream) == 0) {
        AUTO_FREE char *actual = xasprintf("%ju:%ju", (uintmax_t)stream.st_dev, (uintmax_t)stream.st_ino);
        to_journal = streq(journal, actual);
    }
}

bool log_is_verbose() {
    return verbose_log;
}

static Words format_entry(int priority, LogSubject subject, const char *message) {
    Words text = {};

    if (!to_journal) {
        buffer_printf(&text.bytes, "%s %s\n", format_timestamp(wall_now()).text, message);
        return text;
    }
    words_printf(&text, "MESSAGE=%s", message);
    words_printf(&text, "PRIORITY=%d", priority);
    words_add(&text, "SYSLOG_IDENTIFIER=wpd");
    if (subject.pool)
        words_printf(&text, "WPD_POOL=%s", subject.pool);
    if (subject.worker)
        words_printf(&text, "WPD_WORKER=%s", subject.worker);
    if (subject.job)
        words_printf(&text, "WPD_JOB_ID=%" PRId64 "", subject.job);
    return text;
}

static void write_entry(const Words *text) {
    struct iovec fields[6];
    int count = 0;

    if (!to_journal) {
        write_all(STDERR_FILENO, text->bytes.data, text->bytes.size);
        return;
    }
    FOR_EACH_WORD(field, text)
        fields[count++] = (struct iovec){(char *)field, strlen(field)};
    sd_journal_sendv(fields, count);
}

/* Frees an entry that has been written. If messages were dropped after it, the entry is reused instead for a
 * warning that says how many, which then appears where the gap is. The caller holds the lock. */
static void finish_entry(LogEntry *entry) {
    int64_t dropped = TAKE(entry->dropped_after);

    queue.size -= entry->text.bytes.size;
    words_free(&entry->text);
    if (dropped == 0) {
        list_remove(&queue.entries, &entry->node);
        free(entry);
        return;
    }
    AUTO_FREE char *message =
        xasprintf("dropped %" PRId64 " line%s while the log was not being read", dropped, plural(dropped));
    entry->text = format_entry(LOG_WARNING, (LogSubject){}, message);
    queue.size += entry->text.bytes.size;
}

[[noreturn]] static void *writer_main(void *) {
    pthread_setname_np(pthread_self(), "log");
    pthread_mutex_lock(&queue.lock);
    for (;;) {
        LogEntry *entry = LIST_FIRST(&queue.entries, LogEntry, node);
        if (!entry) {
            pthread_cond_signal(&queue.emptied);
            pthread_cond_wait(&queue.filled, &queue.lock);
            continue;
        }
        pthread_mutex_unlock(&queue.lock);
        write_entry(&entry->text);
        pthread_mutex_lock(&queue.lock);
        finish_entry(entry);
    }
}

int log_start() {
    pthread_t thread;
    int error = pthread_create(&thread, nullptr, writer_main, nullptr);

    if (error)
        return log_failure(-error, "cannot start the log's thread: %s", strerrordesc_np(error));
    pthread_detach(thread);
    pthread_mutex_lock(&queue.lock);
    queue.has_thread = true;
    pthread_mutex_unlock(&queue.lock);
    return 0;
}

void log_flush() {
    Usec end = wall_now() + FLUSH_TIMEOUT;
    const struct timespec deadline = {end / SECOND, end % SECOND * 1000};

    pthread_mutex_lock(&queue.lock);
    while (queue.entries.size > 0 && pthread_cond_timedwait(&queue.emptied, &queue.lock, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&queue.lock);
}

int64_t log_dropped_count() {
    pthread_mutex_lock(&queue.lock);
    int64_t dropped = queue.dropped;
    pthread_mutex_unlock(&queue.lock);
    return dropped;
}

char *log_last_error() {
    pthread_mutex_lock(&queue.lock);
    char *message = xstrdup(queue.last_error);
    pthread_mutex_unlock(&queue.lock);
    return message;
}

static void log_message(int priority, LogSubject subject, const char *message) {
    AUTO_WORDS Words text = format_entry(priority, subject, message);

    pthread_mutex_lock(&queue.lock);
    if (priority == LOG_ERR) {
        free(queue.last_error);
        queue.last_error = xstrdup(message);
    }
    if (!queue.has_thread) {
        write_entry(&text);
    } else if (queue.size > QUEUE_SIZE_MAX + (priority <= LOG_NOTICE ? ROOM_FOR_NOTICES : 0)) {
        LIST_LAST(&queue.entries, LogEntry, node)->dropped_after++;
        queue.dropped++;
    } else {
        LogEntry *entry = NEW(LogEntry);
        entry->text = TAKE(text);
        queue.size += entry->text.bytes.size;
        list_append(&queue.entries, &entry->node);
        pthread_cond_signal(&queue.filled);
    }
    pthread_mutex_unlock(&queue.lock);
}

void log_about(int priority, LogSubject subject, const char *format, ...) {
    AUTO_BUFFER Buffer raw = {};
    AUTO_BUFFER Buffer message = {};
    va_list arguments;

    if (priority == LOG_DEBUG && !verbose_log)
        return;
    va_start(arguments, format);
    buffer_vprintf(&raw, format, arguments);
    va_end(arguments);

    if (subject.worker)
        buffer_printf(&message, "%s: ", subject.worker);
    add_escaped(&message, buffer_text(&raw));
    log_message(priority, subject, buffer_text(&message));
}

bool log_limit_allows(LogLimit *limit, const char *kind) {
    Usec now = monotonic_now();

    if (now >= limit->window_end) {
        limit->window_end = now + LIMIT_WINDOW;
        limit->count = 0;
    }

    int64_t count = ++limit->count;
    if (count == LIMIT_BURST + 1 && !verbose_log)
        log_info("too many lines about %s; leaving out more of them for %s", kind,
                 format_duration(limit->window_end - now).text);
    return count <= LIMIT_BURST || verbose_log;
}
