/* The worker thread's loop, which polls its task's descriptors and its inbox, and the messages that it is
 * sent. */
#include "exec/worker.h"

#include <signal.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/process.h"
#include "exec/note.h"

constexpr size_t STACK_SIZE = 512 * KIB;

typedef enum MessageKind {
    MESSAGE_ASSIGN,
    MESSAGE_SIGNAL,
    MESSAGE_DISMISS,
} MessageKind;

typedef struct Message {
    ListNode node;
    MessageKind kind;
    List assignments;
    Signal signal;
} Message;

static void post_report(Report report) {
    Report *posted = NEW(Report);

    *posted = report;
    mailbox_post(report.from->context->reports, &posted->node);
}

void worker_report(WorkerThread *worker, ReportKind kind, Assignment *assignment) {
    post_report((Report){.kind = kind, .from = worker, .assignment = assignment});
}

void worker_report_ready(WorkerThread *worker) {
    worker->task->ready = true;
    log_about(LOG_INFO, (LogSubject){worker->pool, worker->name}, "started in pool %s", worker->pool);
    worker_report(worker, REPORT_READY, nullptr);
}

void worker_report_notes(WorkerThread *worker, List *notes) {
    *worker->spec.unstored_results += notes_size(notes);
    post_report((Report){.kind = REPORT_NOTES, .from = worker, .notes = TAKE(*notes)});
}

void worker_hand_back(WorkerThread *worker, List *assignments, Usec took) {
    post_report(
        (Report){.kind = REPORT_FINISHED, .from = worker, .finished = TAKE(*assignments), .took = took});
}

void worker_hand_back_one(WorkerThread *worker, Assignment *assignment, Assignment *begun) {
    Report report = {.kind = REPORT_FINISHED, .from = worker, .assignment = begun};

    list_append(&report.finished, &assignment->node);
    post_report(report);
}

static void read_messages(WorkerThread *worker) {
    List messages = mailbox_take(&worker->inbox);

    for (Message *posted; (posted = LIST_POP(&messages, Message, node));) {
        Message message = *posted;
        free(posted);
        switch (message.kind) {
        case MESSAGE_ASSIGN:
            worker->kind->start(worker->task, &message.assignments);
            break;
        case MESSAGE_SIGNAL:
            worker->kind->signal(worker->task, message.signal);
            break;
        case MESSAGE_DISMISS:
            worker->kind->dismiss(worker->task);
            break;
        }
    }
}

static void work(WorkerThread *worker) {
    struct pollfd fds[TASK_FDS_MAX + 1];
    struct pollfd *inbox = &fds[TASK_FDS_MAX];

    while (!worker->task->over) {
        for (size_t i = 0; i < COUNT_OF(fds); i++)
            fds[i] = (struct pollfd){.fd = -1, .events = POLLIN};
        inbox->fd = worker->inbox.fd;
        poll_until(fds, COUNT_OF(fds), worker->kind->prepare(worker->task, fds));
        worker->kind->proceed(worker->task, fds);
        if (inbox->revents && !worker->task->over)
            read_messages(worker);
    }
}

static void close_task_and_report(WorkerThread *worker) {
    bool was_ready = worker->task->ready;

    worker->last_outcome = worker->task->last_outcome;
    worker->kind->close(worker->task);
    if (was_ready)
        log_about(LOG_INFO, (LogSubject){worker->pool, worker->name}, "ended");
    worker_report(worker, REPORT_EXITED, nullptr);
}

/* The exit is reported first, because ending the job's processes may never finish. */
static void on_unexpected_exit(void *argument) {
    worker_report(argument, REPORT_DYING, nullptr);
    close_task_and_report(argument);
}

static void *worker_main(void *argument) {
    WorkerThread *worker = argument;

    pthread_setname_np(pthread_self(), worker->name);
    int r = worker->kind->open(worker, &worker->task);
    if (r < 0) {
        post_report((Report){.kind = REPORT_EXITED, .from = worker, .error = r});
        return nullptr;
    }
    pthread_cleanup_push(on_unexpected_exit, argument);
    work(argument);
    pthread_cleanup_pop(false);
    close_task_and_report(argument);
    return nullptr;
}

static void release(WorkerThread *worker) {
    List unread = mailbox_take(&worker->inbox);

    for (Message *message; (message = LIST_POP(&unread, Message, node));)
        free(message);
    mailbox_destroy(&worker->inbox);
    program_free(&worker->spec.program);
    words_free(&worker->spec.variables);
    outcome_free(&worker->last_outcome);
    free(worker->name);
    free(worker->pool);
    free(worker);
}

int worker_start(const WorkerContext *context, const TaskKind *kind, TaskSpec spec, const char *name,
                 const char *pool, WorkerThread **result) {
    WorkerThread *worker = NEW(WorkerThread);
    pthread_attr_t attributes;

    *worker = (WorkerThread){.context = context,
                             .kind = kind,
                             .spec = spec,
                             .name = xstrdup(name),
                             .pool = xstrdup(pool),
                             .runner = spec.adopted.pid};
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int r = mailbox_init(&worker->inbox);
    if (r == 0)
        r = -pthread_create(&worker->thread, &attributes, worker_main, worker);
    pthread_attr_destroy(&attributes);
    if (r < 0)
        release(worker);
    else
        *result = worker;
    return r;
}

/* After its last report the thread only has to return, so the join cannot hang. */
void worker_free(WorkerThread *worker) {
    pthread_join(worker->thread, nullptr);
    release(worker);
}

static void send_message(WorkerThread *worker, Message message) {
    Message *posted = NEW(Message);

    *posted = message;
    mailbox_post(&worker->inbox, &posted->node);
}

void worker_assign(WorkerThread *worker, List *assignments) {
    send_message(worker, (Message){.kind = MESSAGE_ASSIGN, .assignments = TAKE(*assignments)});
}

void worker_signal(WorkerThread *worker, Signal signal) {
    send_message(worker, (Message){.kind = MESSAGE_SIGNAL, .signal = signal});
}

void worker_dismiss(WorkerThread *worker) {
    send_message(worker, (Message){.kind = MESSAGE_DISMISS});
}

void worker_kill_job(const WorkerThread *worker) {
    if (worker->runner)
        process_signal_descendants(worker->runner, SIGKILL);
}
