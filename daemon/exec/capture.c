/* Copies a job's pipes into memory and then into files, within log_max, user_storage_max and the free disk
 * space. */
#include "exec/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "exec/pipe.h"

static const Usec SPILL_DELAY = 50 * MSEC;
static const int64_t SPACE_CHECK_INTERVAL = MIB, WRITE_OUT_INTERVAL = 32 * MIB, DISK_RESERVE_MAX = 256 * MIB;

enum {
    CHUNK_SIZE = 64 * KIB
};

static ShortText file_name(const Assignment *assignment, Stream stream) {
    return output_file_name(assignment->id, assignment->attempt, stream);
}

void capture_init(Capture *capture, Assignment *assignment, int directory) {
    *capture = (Capture){.assignment = assignment, .directory = directory, .spill_at = NEVER};
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        capture->streams[stream] = (CapturedStream){.pipe = -1, .file = -1, .pipe_inlet = -1};
}

int capture_open(Capture *capture, FdList *streams) {
    const Identity *owner = &capture->assignment->batch->owner;

    for (Stream stream = 0; stream < STREAM_COUNT; stream++) {
        CapturedStream *captured = &capture->streams[stream];
        int r = blocking_pipe_for(owner, PIPE_FROM_THEM, &captured->pipe, streams);
        if (captured->pipe >= 0)
            captured->pipe_inlet = streams->fds[streams->count - 1];
        if (r < 0)
            return r;
    }
    return 0;
}

/* Output must not fill the disk, or the store could not even record that output was lost. */
static bool leaves_reserve(CapturedStream *captured, int64_t filed) {
    DiskSpace disk;

    if (filed > 0 && filed - captured->checked < SPACE_CHECK_INTERVAL)
        return true;
    captured->checked = filed;
    if (disk_space(captured->file, &disk) < 0)
        return true;
    return disk.available >= MIN(DISK_RESERVE_MAX, disk.size / 8) + SPACE_CHECK_INTERVAL;
}

/* Keeps the backlog of unwritten pages small, so that the flush at the job's end is short. */
static void write_out(CapturedStream *captured, int64_t filed) {
    if (filed - captured->written_out < WRITE_OUT_INTERVAL)
        return;
    /* The kernel reports a failed write only once, so the final flush would not report it again. */
    captured->write_failed |=
        sync_file_range(captured->file, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE) < 0;
    captured->written_out = filed;
}

static bool append_to_file(Capture *capture, Stream stream, const char *data, size_t size) {
    CapturedStream *captured = &capture->streams[stream];
    int64_t filed = capture->assignment->filed[stream];

    if (captured->file < 0)
        captured->file = openat(capture->directory, file_name(capture->assignment, stream).text,
                                O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (captured->file < 0 || !leaves_reserve(captured, filed) ||
        lseek(captured->file, filed, SEEK_SET) < 0 || write_all(captured->file, data, size) < 0)
        return false;
    capture->assignment->filed[stream] = filed + (int64_t)size;
    write_out(captured, filed + (int64_t)size);
    return true;
}

/* Writes the part of the output in memory that is not yet in the file. */
static bool spill(Capture *capture, Stream stream) {
    const Buffer *held = &capture->assignment->outcome.output[stream].bytes;
    size_t filed = (size_t)capture->assignment->filed[stream];

    return filed >= held->size || append_to_file(capture, stream, held->data + filed, held->size - filed);
}

static bool keep(Capture *capture, Stream stream, const char *data, size_t size) {
    Outcome *outcome = &capture->assignment->outcome;
    Output *output = &outcome->output[stream];

    if (output->size + (int64_t)size <= INLINE_OUTPUT_MAX) {
        buffer_add(&output->bytes, data, size);
        output->size += (int64_t)size;
        if (capture->spill_at == NEVER)
            capture->spill_at = monotonic_now() + SPILL_DELAY;
        return false;
    }
    if (!spill(capture, stream) || !append_to_file(capture, stream, data, size)) {
        outcome->output_lost += (int64_t)size;
        return false;
    }
    buffer_free(&output->bytes);
    output->size += (int64_t)size;
    return true;
}

/* Returns how many of `size` more bytes the limits allow. Once output has been lost it allows none, so
 * that the kept output has no gap. */
static int64_t allowance(Capture *capture, int64_t size) {
    Assignment *assignment = capture->assignment;
    const Outcome *outcome = &assignment->outcome;
    int64_t room = assignment->log_max - outcome->output[STREAM_OUT].size - outcome->output[STREAM_ERR].size;

    if (outcome->output_lost > 0)
        return 0;
    int64_t allowed = storage_take_output(assignment->storage, MIN(size, room));
    assignment->output_reserved += allowed;
    if (allowed < size)
        capture->cut_by = allowed == room ? "log_max" : "user_storage_max";
    return allowed;
}

bool capture_read(Capture *capture, Stream stream) {
    char chunk[CHUNK_SIZE];
    CapturedStream *captured = &capture->streams[stream];

    /* The read must not block, because the job can open its own pipe for reading and take the bytes first. */
    if (!captured->nonblocking)
        captured->nonblocking = fcntl(captured->pipe, F_SETFL, O_NONBLOCK) == 0;
    int64_t size = read(captured->pipe, chunk, sizeof chunk);
    if (size <= 0)
        return false;
    int64_t allowed = allowance(capture, size);
    capture->assignment->outcome.output_lost += size - allowed;
    return allowed > 0 && keep(capture, stream, chunk, (size_t)allowed);
}

bool capture_spill_if_due(Capture *capture) {
    if (capture->spill_at == NEVER || monotonic_now() < capture->spill_at)
        return false;
    capture->spill_at = NEVER;
    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        spill(capture, stream); /* a failure loses nothing yet */
    return true;
}

/* Reads only what is in the pipe now. The job may have passed the pipe to an unrelated process, which
 * could hold it open for ever. */
static void drain(Capture *capture, Stream stream) {
    int pipe = capture->streams[stream].pipe, left = 0;

    if (pipe >= 0 && ioctl(pipe, FIONREAD, &left) == 0)
        for (; left > 0; left -= CHUNK_SIZE)
            capture_read(capture, stream);
}

static void flush_file(Assignment *assignment, Stream stream, const CapturedStream *captured, int directory) {
    Output *output = &assignment->outcome.output[stream];

    if (output_is_inline(output)) {
        assignment->left_scratch_files = true;
    } else if (captured->write_failed || fdatasync(captured->file) < 0 || fsync(directory) < 0) {
        assignment->outcome.output_lost += TAKE(output->size);
        assignment->left_scratch_files = true;
    }
}

static void note_cut(Outcome *outcome, const char *limit) {
    AUTO_FREE char *ending = outcome->reason;

    outcome->reason = xasprintf("%s%sits output was cut %s%s", ending ? ending : "", ending ? "; " : "",
                                limit ? "at " : "", limit ? limit : "because the disk is full or failing");
}

void capture_finish(Capture *capture) {
    for (Stream stream = 0; stream < STREAM_COUNT; stream++) {
        drain(capture, stream);
        if (capture->streams[stream].file >= 0)
            flush_file(capture->assignment, stream, &capture->streams[stream], capture->directory);
    }
    if (capture->assignment->outcome.output_lost > 0)
        note_cut(&capture->assignment->outcome, capture->cut_by);
    capture_drop(capture);
}

void capture_drop(Capture *capture) {
    for (CapturedStream *captured = capture->streams; captured < capture->streams + STREAM_COUNT;
         captured++) {
        close_fd(&captured->pipe);
        close_fd(&captured->pipe_inlet);
        close_fd(&captured->file);
    }
}

void capture_salvage(int directory, JobId job, int attempt, Outcome *outcome) {
    struct stat status;

    for (Stream stream = 0; stream < STREAM_COUNT; stream++)
        if (fstatat(directory, output_file_name(job, attempt, stream).text, &status, 0) == 0)
            outcome->output[stream].size = status.st_size;
}
