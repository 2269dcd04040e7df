/* Writes jobs to a handler and reads its answers, without blocking. */
#include "exec/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/pipe.h"
#include "exec/note.h"

constexpr int PIPE_SIZE = 64 * KIB;
constexpr int WIDE_PIPE_SIZE = MIB;
constexpr int NAP_FROM_JOBS = 6;
constexpr int ENDLESS_LINE_SIZE = 1024 * MIB;

/* Waking up for each answer would cost more than a tiny job. So when many jobs are unanswered, the worker
 * naps for a little more than half the time that they should take. The handler works on the rest while it
 * is sent new jobs. */
constexpr double NAP_SHARE = 0.55;
constexpr double NAP_MAX = 1.5 * MSEC;

static int compare_ids(const TreeNode *a, const TreeNode *b) {
    return COMPARE(container_of(a, Assignment, by_id)->id, container_of(b, Assignment, by_id)->id);
}

int channel_open(Channel *channel, const Identity *owner, bool is_concurrent, FdList *streams) {
    *channel = (Channel){.jobs = -1,
                         .answers = -1,
                         .is_concurrent = is_concurrent,
                         .is_indexed = is_concurrent,
                         .by_id.compare = compare_ids};

    int r = pipe_for(owner->uid, owner->gid, PIPE_TO_THEM, &channel->jobs, streams);
    return r < 0 ? r : pipe_for(owner->uid, owner->gid, PIPE_FROM_THEM, &channel->answers, streams);
}

void channel_close(Channel *channel) {
    close_fd(&channel->jobs);
    close_fd(&channel->answers);
    buffer_free(&channel->unsent);
    buffer_free(&channel->unread);
    buffer_free(&channel->context.text);
    notes_free(&channel->notes);
    free(channel->protocol_error);
}

/* Enlarges the pipes. This is done only when it helps, because the kernel limits the total size of a
 * user's pipes. */
static void widen(Channel *channel) {
    if (channel->widened)
        return;
    channel->widened = true;
    fcntl(channel->jobs, F_SETPIPE_SZ, WIDE_PIPE_SIZE);
    fcntl(channel->answers, F_SETPIPE_SZ, WIDE_PIPE_SIZE);
}

static void empty(Buffer *buffer) {
    if (buffer->capacity > 4 * WIDE_PIPE_SIZE)
        buffer_free(buffer);
    buffer_resize(buffer, 0);
}

/* A failed write is ignored. A handler that has closed its end will soon be noticed in another way, or
 * will time out. */
static void write_unsent(Channel *channel) {
    Buffer *unsent = &channel->unsent;

    if (unsent->size > PIPE_SIZE)
        widen(channel);
    ssize_t written = write(channel->jobs, unsent->data + channel->sent, unsent->size - channel->sent);
    bool failed = written < 0 && errno != EAGAIN;
    channel->sent += (size_t)MAX(written, 0);
    channel->since_first += (size_t)MAX(written, 0);
    if (failed || channel->sent == unsent->size) {
        empty(unsent);
        channel->sent = 0;
    }
}

static void plan_nap(Channel *channel) {
    double left = (double)channel->unanswered.size * channel->pace.each;

    if (channel->unanswered.size >= NAP_FROM_JOBS && channel->pace.streak > 0 && channel->pace.each < NAP_MAX)
        channel->nap_until = channel->paced_from + (Usec)MIN(left * NAP_SHARE, NAP_MAX);
}

void channel_send(Channel *channel, List *assignments) {
    channel->first_is_alone = channel->unanswered.size + assignments->size == 1;
    if (channel->unanswered.size == 0) {
        channel->paced_from = monotonic_now();
        channel->since_first = 0;
    }
    if (channel->sent > channel->unsent.size / 2)
        buffer_drop_front(&channel->unsent, TAKE(channel->sent));
    LIST_FOR_EACH(Assignment, assignment, assignments, node) {
        job_line_add(&channel->unsent, assignment, channel->features.context ? &channel->context : nullptr);
        if (channel->is_indexed)
            tree_insert(&channel->by_id, &assignment->by_id);
    }
    list_splice(&channel->unanswered, assignments);
    write_unsent(channel);
    plan_nap(channel);
}

static Assignment *find_unanswered(const Channel *channel, JobId job, bool past_first) {
    Assignment *assignment = LIST_FIRST(&channel->unanswered, Assignment, node);

    if (past_first && assignment && assignment->id != job)
        assignment = container_of_or_null(tree_from(&channel->by_id, &(Assignment){.id = job}.by_id),
                                          Assignment, by_id);
    return assignment && assignment->id == job ? assignment : nullptr;
}

Assignment *channel_answerable(const Channel *channel, JobId job) {
    return find_unanswered(channel, job, channel->is_concurrent);
}

void channel_stop_job(Channel *channel, Assignment *assignment) {
    if (assignment->is_told_to_stop)
        return;
    assignment->is_told_to_stop = true;
    channel->told_to_stop++;
    if (channel->features.cancel) {
        cancel_line_add(&channel->unsent, assignment->id);
        write_unsent(channel);
    }
}

/* Tiny jobs would pay for the index, so it is made only when a handler turns out to need it. */
static void handle_note(Channel *channel, const Answer *line) {
    if (!channel->is_indexed && !channel_answerable(channel, line->job)) {
        channel->is_indexed = true;
        LIST_FOR_EACH(Assignment, unanswered, &channel->unanswered, node)
            tree_insert(&channel->by_id, &unanswered->by_id);
    }

    Assignment *assignment = find_unanswered(channel, line->job, channel->is_indexed);
    if (assignment)
        list_append(&channel->notes, &note_read(line, assignment)->node);
}

/* A faulty answer fails only its job, provided that it is clear which job that is. */
static void handle_answer(Channel *channel, Answer answer) {
    const Assignment *first = LIST_FIRST(&channel->unanswered, Assignment, node);
    Assignment *assignment = channel->ready ? channel_answerable(channel, answer.job) : nullptr;

    if (line_is_note(&answer)) {
        handle_note(channel, &answer);
    } else if (channel->ignored) {
        /* It has come too late. */
    } else if (assignment) {
        answer_apply(&answer, assignment);
        assignment->ended_unprompted = !assignment->is_told_to_stop;
        channel->told_to_stop -= assignment->is_told_to_stop;
        channel->last_answered = assignment->id;
        if (channel->is_indexed)
            tree_remove(&channel->by_id, &assignment->by_id);
        list_remove(&channel->unanswered, &assignment->node);
        list_append(&channel->answered, &assignment->node);
    } else if (!first && channel->ready) {
        channel->protocol_error = xstrdup("wrote to descriptor 4 when no answer was due");
    } else {
        channel->protocol_error =
            answer_describe_stray(&answer, first && !channel->is_concurrent ? first->id : 0);

        /* If the line is a second answer to the previous job, the current job is not to blame. */
        channel->first_is_alone &= !answer.job || answer.job != channel->last_answered;
    }
    free(answer.problem);
}

/* A line that is too long is not kept, but is read to its end as long as it may still turn out to be an
 * answer. */
static void handle_overlong_part(Channel *channel, Slice part, bool ends_line) {
    bool is_due = channel->ready && channel->unanswered.size > 0;
    Outline *line = &channel->overlong;

    outline_add(line, part);
    if (!ends_line && is_due && line->state != OUTLINE_BROKEN && line->size < ENDLESS_LINE_SIZE)
        return;
    handle_answer(channel, overlong_answer_read(line));
    *line = (Outline){};
}

static void handle_line(Channel *channel, Slice line) {
    Scanner blank = scanner_of(line);

    if (channel->overlong.size > 0) {
        handle_overlong_part(channel, line, true);
    } else if (!channel->ready) {
        channel->protocol_error = ready_line_read(line, &channel->features);
        channel->ready = !channel->protocol_error;
    } else if (!scan_end(&blank)) {
        handle_answer(channel, answer_read(line));
    }
}

static void handle_lines(Channel *channel) {
    Buffer *unread = &channel->unread;
    const char *line = unread->data, *end = line + unread->size;

    for (const char *from = line + channel->searched, *stop;
         !channel->protocol_error && (stop = memchr(from, '\n', (size_t)(end - from)));
         from = line = stop + 1)
        handle_line(channel, (Slice){line, (size_t)(stop - line)});
    channel->searched = (size_t)(end - line);
    if ((channel->searched > ANSWER_SIZE_MAX || channel->overlong.size > 0) && !channel->protocol_error)
        handle_overlong_part(channel, (Slice){line, TAKE(channel->searched)}, false);
    if (channel->searched == 0)
        empty(unread);
    else
        buffer_drop_front(unread, unread->size - channel->searched);
}

/* A handler that ran out of jobs during a nap was faster than the measured time suggests. By how much is
 * unknown, so the time is halved. */
static void note_pace(Channel *channel, int64_t answers, bool napped) {
    Usec now = monotonic_now(), took = now - channel->paced_from;

    if (napped && channel->unanswered.size == 0)
        took /= 2;
    pace_note(&channel->pace, answers, took);
    channel->took += MAX(took, 1);
    channel->paced_from = now;
    plan_nap(channel);
}

void channel_read(Channel *channel) {
    size_t before = channel->answered.size, room = channel->widened ? WIDE_PIPE_SIZE : PIPE_SIZE;

    bool napped = TAKE(channel->nap_until);

    if (channel->answers < 0 || channel->protocol_error)
        return;
    ssize_t got = read_some(channel->answers, &channel->unread, room);
    if (got <= 0 && got != -EAGAIN)
        close_fd(&channel->answers);
    if (got > PIPE_SIZE / 2)
        widen(channel);
    if (got > 0)
        handle_lines(channel);
    if (channel->answered.size > before && !channel->is_concurrent)
        note_pace(channel, (int64_t)(channel->answered.size - before), napped);
}

Usec channel_prepare(const Channel *channel, struct pollfd fds[CHANNEL_FDS]) {
    if (channel->unsent.size > 0)
        fds[JOBS_SLOT] = (struct pollfd){channel->jobs, POLLOUT, 0};
    if (channel->nap_until)
        return channel->nap_until;
    if (!channel->protocol_error)
        fds[ANSWERS_SLOT].fd = channel->answers;
    return NEVER;
}

void channel_proceed(Channel *channel, const struct pollfd fds[CHANNEL_FDS]) {
    if (fds[JOBS_SLOT].revents)
        write_unsent(channel);
    if (fds[ANSWERS_SLOT].revents || (channel->nap_until && monotonic_now() >= channel->nap_until))
        channel_read(channel);
}

Assignment *channel_job_to_blame(const Channel *channel) {
    int in_pipe = 0;

    ioctl(channel->jobs, FIONREAD, &in_pipe);
    return channel->first_is_alone && channel->since_first > (size_t)in_pipe
               ? LIST_FIRST(&channel->unanswered, Assignment, node)
               : nullptr;
}
