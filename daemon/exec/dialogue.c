#include "exec/dialogue.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "exec/answer.h"
#include "exec/pipe.h"

enum {
    PIPE_SIZE = 64 * KIB,
    WIDE_PIPE_SIZE = MIB,
    NAP_FROM_JOBS = 6,
    ENDLESS_LINE_SIZE = 1024 * MIB,
};

/* Waking for each answer would cost more than a tiny job. So with many ahead, the worker sleeps through some
 * more than half of them, and the handler has the rest to do while it is topped up. */
static const double NAP_SHARE = 0.55, NAP_MAX = 1.5 * MSEC;

int dialogue_open(Dialogue *dialogue, const Identity *owner, FdList *streams) {
    *dialogue = (Dialogue){.questions = -1, .answers = -1};

    int r = pipe_for(owner, PIPE_TO_THEM, &dialogue->questions, streams);
    return r < 0 ? r : pipe_for(owner, PIPE_FROM_THEM, &dialogue->answers, streams);
}

void dialogue_close(Dialogue *dialogue) {
    close_fd(&dialogue->questions);
    close_fd(&dialogue->answers);
    buffer_free(&dialogue->unsent);
    buffer_free(&dialogue->unread);
    free(dialogue->offence);
}

/* Only when it is of use, as a user's pipes have a common budget. */
static void widen(Dialogue *dialogue) {
    if (dialogue->widened)
        return;
    dialogue->widened = true;
    fcntl(dialogue->questions, F_SETPIPE_SZ, WIDE_PIPE_SIZE);
    fcntl(dialogue->answers, F_SETPIPE_SZ, WIDE_PIPE_SIZE);
}

static void empty(Buffer *buffer) {
    if (buffer->capacity > 4 * WIDE_PIPE_SIZE)
        buffer_free(buffer);
    buffer_resize(buffer, 0);
}

/* A handler that has closed its end is about to be heard of in another way, or to time out. */
static void speak(Dialogue *dialogue) {
    Buffer *unsent = &dialogue->unsent;

    if (unsent->size > PIPE_SIZE)
        widen(dialogue);
    ssize_t written =
        write(dialogue->questions, unsent->data + dialogue->sent, unsent->size - dialogue->sent);
    bool failed = written < 0 && errno != EAGAIN;
    dialogue->sent += (size_t)MAX(written, 0);
    dialogue->since_first += (size_t)MAX(written, 0);
    if (failed || dialogue->sent == unsent->size) {
        empty(unsent);
        dialogue->sent = 0;
    }
}

static void plan_nap(Dialogue *dialogue) {
    double left = (double)dialogue->unanswered.size * dialogue->pace.each;

    if (dialogue->unanswered.size >= NAP_FROM_JOBS && dialogue->pace.streak > 0 &&
        dialogue->pace.each < NAP_MAX)
        dialogue->nap_until = dialogue->paced_from + (Usec)MIN(left * NAP_SHARE, NAP_MAX);
}

void dialogue_ask(Dialogue *dialogue, List *assignments) {
    dialogue->first_is_alone = dialogue->unanswered.size + assignments->size == 1;
    if (dialogue->unanswered.size == 0) {
        dialogue->paced_from = monotonic_now();
        dialogue->since_first = 0;
    }
    if (dialogue->sent > dialogue->unsent.size / 2)
        buffer_drop_front(&dialogue->unsent, TAKE(dialogue->sent));
    LIST_FOR_EACH(Assignment, assignment, assignments, node)
        question_add(&dialogue->unsent, assignment);
    list_splice(&dialogue->unanswered, assignments);
    speak(dialogue);
    plan_nap(dialogue);
}

static void note_answered(Dialogue *dialogue, Assignment *assignment) {
    assignment->ended_unprompted = true;
    dialogue->last_answered = assignment->id;
    list_append(&dialogue->answered, list_pop(&dialogue->unanswered));
}

/* The line is read to its end, without being kept, for as long as it may turn out to be an answer. */
static void hear_overlong_part(Dialogue *dialogue, Slice part, bool ends_line) {
    Assignment *assignment = dialogue->ready ? LIST_FIRST(&dialogue->unanswered, Assignment, node) : NULL;
    Outline *line = &dialogue->overlong;

    outline_add(line, part);
    if (!ends_line && assignment && line->state != OUTLINE_BROKEN && line->size < ENDLESS_LINE_SIZE)
        return;
    dialogue->offence = overlong_answer_read(line, assignment);
    if (assignment && !dialogue->offence)
        note_answered(dialogue, assignment);
    *line = (Outline){0};
}

static void hear_line(Dialogue *dialogue, Slice line) {
    Assignment *assignment = LIST_FIRST(&dialogue->unanswered, Assignment, node);
    Scanner blank = scanner_of(line);

    if (dialogue->overlong.size > 0) {
        hear_overlong_part(dialogue, line, true);
    } else if (!dialogue->ready) {
        dialogue->offence = ready_line_read(line);
        dialogue->ready = !dialogue->offence;
    } else if (scan_end(&blank)) {
        return;
    } else if ((dialogue->offence = answer_read(line, assignment))) {
        /* A second answer to the job before is no fault of this one. */
        dialogue->first_is_alone &= !dialogue->last_answered || !answer_is_for(line, dialogue->last_answered);
    } else {
        note_answered(dialogue, assignment);
    }
}

static void hear_lines(Dialogue *dialogue) {
    Buffer *unread = &dialogue->unread;
    const char *line = unread->data, *end = line + unread->size;

    for (const char *from = line + dialogue->searched, *stop;
         !dialogue->offence && (stop = memchr(from, '\n', (size_t)(end - from))); from = line = stop + 1)
        hear_line(dialogue, (Slice){line, (size_t)(stop - line)});
    dialogue->searched = (size_t)(end - line);
    if ((dialogue->searched > ANSWER_SIZE_MAX || dialogue->overlong.size > 0) && !dialogue->offence)
        hear_overlong_part(dialogue, (Slice){line, TAKE(dialogue->searched)}, false);
    if (dialogue->searched == 0)
        empty(unread);
    else
        buffer_drop_front(unread, unread->size - dialogue->searched);
}

/* A handler that ran out of jobs during a nap was quicker than it looks, by who knows how much. */
static void note_pace(Dialogue *dialogue, int64_t answers, bool napped) {
    Usec now = monotonic_now(), took = now - dialogue->paced_from;

    if (napped && dialogue->unanswered.size == 0)
        took /= 2;
    pace_note(&dialogue->pace, answers, took);
    dialogue->took += MAX(took, 1);
    dialogue->paced_from = now;
    plan_nap(dialogue);
}

void dialogue_listen(Dialogue *dialogue) {
    size_t before = dialogue->answered.size, room = dialogue->widened ? WIDE_PIPE_SIZE : PIPE_SIZE;

    bool napped = TAKE(dialogue->nap_until);

    if (dialogue->answers < 0 || dialogue->offence || dialogue->ignored)
        return;
    ssize_t got = read_some(dialogue->answers, &dialogue->unread, room);
    if (got <= 0 && got != -EAGAIN)
        close_fd(&dialogue->answers);
    if (got > PIPE_SIZE / 2)
        widen(dialogue);
    if (got > 0)
        hear_lines(dialogue);
    if (dialogue->answered.size > before)
        note_pace(dialogue, (int64_t)(dialogue->answered.size - before), napped);
}

Usec dialogue_prepare(const Dialogue *dialogue, struct pollfd fds[DIALOGUE_FDS]) {
    if (dialogue->unsent.size > 0)
        fds[QUESTIONS_SLOT] = (struct pollfd){dialogue->questions, POLLOUT, 0};
    if (dialogue->nap_until)
        return dialogue->nap_until;
    if (!dialogue->offence && !dialogue->ignored)
        fds[ANSWERS_SLOT].fd = dialogue->answers;
    return NEVER;
}

void dialogue_proceed(Dialogue *dialogue, const struct pollfd fds[DIALOGUE_FDS]) {
    if (fds[QUESTIONS_SLOT].revents)
        speak(dialogue);
    if (fds[ANSWERS_SLOT].revents || (dialogue->nap_until && monotonic_now() >= dialogue->nap_until))
        dialogue_listen(dialogue);
}

Assignment *dialogue_culprit(const Dialogue *dialogue) {
    int in_pipe = 0;

    ioctl(dialogue->questions, FIONREAD, &in_pipe);
    return dialogue->first_is_alone && dialogue->since_first > (size_t)in_pipe
               ? LIST_FIRST(&dialogue->unanswered, Assignment, node)
               : NULL;
}
