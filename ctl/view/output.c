/* Fetches a job's output from the daemon, as data or as file descriptors, and prints it. */
#include "view/output.h"

#include <errno.h>
#include <inttypes.h>
#include <sysexits.h>
#include <unistd.h>

#include "proto/bytes.h"
#include "view/jobs.h"

typedef struct Channel {
    int fd;
    const char *name, *size_key, *offset_key;
} Channel;

static const Channel channels[] = {
    {STDOUT_FILENO, "stdout", "stdout_size", "stdout_offset"},
    {STDERR_FILENO, "stderr", "stderr_size", "stderr_offset"},
};

enum {
    CHANNEL_COUNT = COUNT_OF(channels),
    CHUNK_SIZE = 128 * KIB,
};

void require_written(const Printer *printer) {
    if (printer->write_error)
        die(EX_IOERR, "cannot write the output: %s", strerrordesc_np(printer->write_error));
}

void print_bytes(Printer *printer, Slice bytes) {
    if (!printer->write_error)
        printer->write_error = -write_all(STDOUT_FILENO, bytes.data, bytes.size);
}

bool job_has_output(const json_t *job) {
    return integer_of(job, "stdout_size") > 0 || integer_of(job, "stderr_size") > 0;
}

void print_json_line(Printer *printer, const json_t *value) {
    AUTO_BUFFER Buffer line = {0};

    add_json(&line, value);
    buffer_add_char(&line, '\n');
    print_bytes(printer, slice_of(&line));
}

static void print_result(Printer *printer, const json_t *job) {
    json_t *result = json_object_get(job, "result");

    if (result && job_is(job, "succeeded") && !integer_of(job, "output_lost")) {
        json_auto_t *piece = json_pack("{sO sO}", "id", json_object_get(job, "id"), "result", result);
        print_json_line(printer, printer->as_json ? piece : result);
    }
    print_handler_log(stderr, job, "");
}

static void emit(Printer *printer, int64_t id, const Channel *channel, const Buffer *bytes) {
    if (bytes->size == 0 || printer->write_error)
        return;
    if (printer->as_json) {
        json_auto_t *piece = json_pack("{sI so}", "id", (json_int_t)id, channel->name,
                                       bytes_to_json(bytes->data, bytes->size));
        print_json_line(printer, piece);
    } else {
        printer->write_error = -write_all(channel->fd, bytes->data, bytes->size);
        printer->mid_line = bytes->data[bytes->size - 1] != '\n';
    }
}

static int64_t emit_json(Printer *printer, int64_t id, const Channel *channel, const json_t *data) {
    AUTO_BUFFER Buffer bytes = {0};

    bytes_from_json(data, &bytes);
    emit(printer, id, channel, &bytes);
    return (int64_t)bytes.size;
}

static void emit_file(Printer *printer, int64_t id, const Channel *channel, int file, int64_t from,
                      int64_t to) {
    AUTO_BUFFER Buffer chunk = {0};

    lseek(file, from, SEEK_SET);
    for (; from < to && !printer->write_error; from += (int64_t)chunk.size) {
        buffer_resize(&chunk, 0);
        ssize_t got = read_some(file, &chunk, (size_t)MIN(to - from, CHUNK_SIZE));
        if (got <= 0)
            die(EX_IOERR, "cannot read the output of job %" PRId64 ": %s", id,
                got < 0 ? strerrordesc_np((int)-got) : "its file is too short");
        emit(printer, id, channel, &chunk);
    }
}

/* Prints what lies past the offsets and moves them on. Returns the reply. */
static json_t *fetch(Printer *printer, int64_t id, int64_t attempt, int64_t offsets[CHANNEL_COUNT],
                     bool wait) {
    const FdList *files = &printer->client.fds;
    json_t *parameters = json_pack("{sI sb sb}", "id", (json_int_t)id, "wait", wait, "descriptors", true);

    if (attempt)
        json_object_set_new(parameters, "attempt", json_integer(attempt));

    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        json_object_set_new(parameters, channels[i].offset_key, json_integer(offsets[i]));
    json_t *reply = client_call_across_restarts(&printer->client, "ReadOutput", parameters);

    for (size_t i = 0; i < CHANNEL_COUNT; i++) {
        const json_t *piece = json_object_get(reply, channels[i].name);
        size_t file = (size_t)integer_of(piece, "descriptor");
        if (!json_object_get(piece, "descriptor")) {
            offsets[i] += emit_json(printer, id, &channels[i], json_object_get(piece, "data"));
            continue;
        }
        if (file >= files->count)
            die(EX_IOERR, "cannot read the output of job %" PRId64 ": too many open files", id);
        emit_file(printer, id, &channels[i], files->fds[file], offsets[i], integer_of(piece, "size"));
        offsets[i] = MAX(offsets[i], integer_of(piece, "size"));
    }
    return reply;
}

void note_loss(Printer *printer, const json_t *job) {
    int64_t lost = integer_of(job, "output_lost");

    if (lost == 0)
        return;
    printer->incomplete = true;
    note("the output of job %" PRId64 " is cut short: %s could not be kept (%s)", integer_of(job, "id"),
         format_size(lost).text, text_of(job, "reason") ? text_of(job, "reason") : "the disk failed");
}

static bool came_whole(const json_t *job) {
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        if (integer_of(job, channels[i].size_key) > 0 && !json_object_get(job, channels[i].name))
            return false;
    return !json_object_get(job, "history") && (!job_is(job, "running") || json_object_get(job, "payload"));
}

/* The job as it stood at the end of the attempt. */
static const json_t *attempt_in(const json_t *reply) {
    return json_object_get(reply, json_object_get(reply, "past") ? "past" : "job");
}

void print_attempt(Printer *printer, int64_t id, int64_t attempt) {
    json_auto_t *reply = fetch(printer, id, attempt, (int64_t[CHANNEL_COUNT]){0}, false);

    print_result(printer, attempt_in(reply));
    note_loss(printer, attempt_in(reply));
}

void print_output(Printer *printer, const json_t *job) {
    int64_t id = integer_of(job, "id");

    if (!came_whole(job)) {
        print_attempt(printer, id, integer_of(job, json_object_get(job, "attempt") ? "attempt" : "attempts"));
        return;
    }
    for (size_t i = 0; i < CHANNEL_COUNT; i++)
        emit_json(printer, id, &channels[i], json_object_get(job, channels[i].name));
    print_result(printer, job);
    note_loss(printer, job);
}

/* Returns the attempt that is running or next. The call also keeps the daemon from deleting the job while
 * `client` is open, even across a restart. */
static int64_t attempt_to_follow(Client *client, int64_t id) {
    json_auto_t *page = client_call_across_restarts(
        client, "List", json_pack("{s[I] sb}", "ids", (json_int_t)id, "output", true));
    const json_t *job = json_array_get(json_object_get(page, "jobs"), 0);

    return MAX(integer_of(job, "attempts") + (!job_has_ended(job) && !job_is(job, "running")), 1);
}

json_t *follow_output(Printer *printer, int64_t id, int64_t attempt) {
    AUTO_CLIENT Client keeper = {printer->client.options, .waits_for_daemon = true};
    int64_t offsets[CHANNEL_COUNT] = {0};

    for (attempt = attempt ? attempt : attempt_to_follow(&keeper, id); !printer->write_error;) {
        json_auto_t *reply = fetch(printer, id, attempt, offsets, true);
        json_t *job = json_object_get(reply, "job"), *past = json_object_get(reply, "past");
        if (!job_has_ended(attempt_in(reply)))
            continue;
        print_result(printer, attempt_in(reply));
        note_loss(printer, attempt_in(reply));
        if (!past)
            return json_incref(job);
        if (!job_has_ended(job) || integer_of(job, "attempts") > attempt)
            note("attempt %" PRId64 " of job %" PRId64 " %s%s%s; it is tried again", attempt, id,
                 text_of(past, "state"), text_of(past, "reason") ? ": " : "",
                 text_of(past, "reason") ? text_of(past, "reason") : "");
        memset(offsets, 0, sizeof offsets);
        attempt++;
    }
    return NULL;
}
