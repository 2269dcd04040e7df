/* Encodes a report as a header of 64-bit numbers in the machine's byte order, followed by its texts. */
#include "runner/report.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "runner/protocol.h"

/* A higher number is damage, and not a later version. */
constexpr int64_t VERSION_PLAUSIBLE_MAX = 1000;

enum {
    PART_REASON,
    PART_MEMO,
    PART_FIRST_STREAM,
    PART_COUNT = PART_FIRST_STREAM + STREAM_COUNT,
};

typedef struct Header {
    int64_t version, size; /* every version begins with these */
    int64_t stage, pid, error, job, attempt;
    int64_t timeout, stall_timeout, ran, quiet_for, filed[STREAM_COUNT], reserved;
    int64_t stop_reason, signalled, unstarted, left_scratch_files;
    int64_t state, exit_code, signal, ended, cpu_time, peak_memory, output_size[STREAM_COUNT], output_lost;
    int64_t part_size[PART_COUNT];
} Header;

static_assert(sizeof(Header) == 248, "released runners write this layout");

void runner_report_free(RunnerReport *report) {
    outcome_free(&report->outcome);
    words_free(&report->memo);
    *report = (RunnerReport){};
}

void runner_report_encode(const RunnerReport *report, Buffer *out) {
    const Outcome *outcome = &report->outcome;
    const Output *output = outcome->output;
    Slice parts[PART_COUNT] = {slice_of_text(outcome->reason ? outcome->reason : ""),
                               slice_of(&report->memo.bytes)};
    Header header = {.version = RUNNER_PROTOCOL,
                     .size = sizeof header,
                     .stage = report->stage,
                     .pid = report->pid,
                     .error = report->error,
                     .job = report->job,
                     .attempt = report->attempt,
                     .timeout = report->timeout,
                     .stall_timeout = report->stall_timeout,
                     .ran = report->ran,
                     .quiet_for = report->quiet_for,
                     .reserved = report->reserved,
                     .stop_reason = report->stop_reason,
                     .signalled = report->signalled,
                     .unstarted = report->unstarted,
                     .left_scratch_files = report->left_scratch_files,
                     .state = outcome->state,
                     .exit_code = outcome->exit_code,
                     .signal = outcome->signal,
                     .ended = outcome->ended,
                     .cpu_time = outcome->cpu_time,
                     .peak_memory = outcome->peak_memory,
                     .output_lost = outcome->output_lost};

    for (Stream stream = 0; stream < STREAM_COUNT; stream++) {
        header.filed[stream] = report->filed[stream];
        header.output_size[stream] = output[stream].size;
        parts[PART_FIRST_STREAM + stream] = slice_of(&output[stream].bytes);
    }
    for (size_t i = 0; i < PART_COUNT; i++)
        header.size += header.part_size[i] = (int64_t)parts[i].size;
    buffer_add(out, &header, sizeof header);
    for (size_t i = 0; i < PART_COUNT; i++)
        buffer_add(out, parts[i].data, parts[i].size);
}

static bool is_within(int64_t value, int64_t min, int64_t max) {
    return value >= min && value <= max;
}

static bool is_known(int64_t version) {
    return is_within(version, 1, RUNNER_PROTOCOL);
}

static int check_header(const Header *header) {
    const int64_t amounts[] = {
        header->ran,      header->quiet_for, header->reserved,       header->output_lost,
        header->filed[0], header->filed[1],  header->output_size[0], header->output_size[1]};
    int64_t size = sizeof *header;

    if (!is_known(header->version))
        return is_within(header->version, RUNNER_PROTOCOL, VERSION_PLAUSIBLE_MAX) ? -EPROTONOSUPPORT
                                                                                  : -EBADMSG;
    for (size_t i = 0; i < COUNT_OF(amounts); i++)
        if (!is_within(amounts[i], 0, INT64_MAX / 4))
            return -EBADMSG;
    for (size_t i = 0; i < PART_COUNT; size += header->part_size[i++])
        if (!is_within(header->part_size[i], 0, REPORT_SIZE_MAX))
            return -EBADMSG;
    for (Stream stream = 0; stream < STREAM_COUNT; stream++) {
        int64_t held = header->part_size[PART_FIRST_STREAM + stream];
        if (held != 0 && held != header->output_size[stream])
            return -EBADMSG;
    }
    bool has_outcome = is_within(header->stage, RUNNER_LINGERING, RUNNER_FOLLOWED);
    return size == header->size && is_within(header->stage, RUNNER_IDLE, RUNNER_DECLINED) &&
                   is_within(header->state, has_outcome ? JOB_SUCCEEDED : 0, JOB_FAILED) &&
                   is_within(header->stop_reason, STOP_NONE, STOP_REASON_COUNT - 1)
               ? 0
               : -EBADMSG;
}

static void fill_in(RunnerReport *report, const Header *header, const char *texts) {
    Outcome *outcome = &report->outcome;
    Buffer reason = {};
    Buffer *parts[PART_COUNT] = {&reason, &report->memo.bytes};

    *report =
        (RunnerReport){.stage = (RunnerStage)header->stage,
                       .version = (int)header->version,
                       .pid = (pid_t)header->pid,
                       .error = (int)header->error,
                       .job = header->job,
                       .attempt = (int)header->attempt,
                       .timeout = header->timeout,
                       .stall_timeout = header->stall_timeout,
                       .ran = header->ran,
                       .quiet_for = header->quiet_for,
                       .reserved = header->reserved,
                       .stop_reason = (StopReason)header->stop_reason,
                       .signalled = header->signalled,
                       .unstarted = header->unstarted,
                       .left_scratch_files = header->left_scratch_files,
                       .outcome = {(JobState)header->state, (int)header->exit_code, (int)header->signal,
                                   .ended = header->ended, .cpu_time = header->cpu_time,
                                   .peak_memory = header->peak_memory, .output_lost = header->output_lost}};
    for (Stream stream = 0; stream < STREAM_COUNT; stream++) {
        report->filed[stream] = header->filed[stream];
        outcome->output[stream].size = header->output_size[stream];
        parts[PART_FIRST_STREAM + stream] = &outcome->output[stream].bytes;
    }
    for (size_t i = 0; i < PART_COUNT; texts += header->part_size[i++])
        if (header->part_size[i] > 0)
            buffer_add(parts[i], texts, (size_t)header->part_size[i]);
    outcome->reason = reason.data;
}

int runner_report_decode(Slice bytes, RunnerReport *report) {
    Header header = {};

    memcpy(&header, bytes.data, MIN(bytes.size, sizeof header));
    int r = check_header(&header);
    if (r == 0 && header.size != (int64_t)bytes.size)
        r = -EBADMSG;
    if (r == 0)
        fill_in(report, &header, bytes.data + sizeof header);
    return r;
}

int runner_report_receive(int socket, RunnerReport *report) {
    Header header = {};
    int r = receive_all(socket, &header.version, sizeof header.version, nullptr);

    if (r == 0 && is_known(header.version))
        r = receive_all(socket, (char *)&header + sizeof header.version,
                        sizeof header - sizeof header.version, nullptr);
    if (r == 0)
        r = check_header(&header);
    if (r < 0)
        return r;

    size_t size = (size_t)header.size - sizeof header;
    AUTO_FREE char *texts = xmalloc(size + 1);
    r = receive_all(socket, texts, size, nullptr);
    if (r == 0)
        fill_in(report, &header, texts);
    return r;
}

int runner_report_save(const RunnerReport *report, int directory) {
    AUTO_FREE char *name = xasprintf("%" PRId64 ".%d" REPORT_FILE_SUFFIX, report->job, report->attempt);
    AUTO_FREE char *unfinished = xasprintf("%s.new", name);
    AUTO_CLOSE int file = openat(directory, unfinished, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    AUTO_BUFFER Buffer bytes = {};

    runner_report_encode(report, &bytes);
    int r = file < 0 ? -errno : write_all(file, bytes.data, bytes.size);
    if (r == 0 &&
        (fdatasync(file) < 0 || renameat(directory, unfinished, directory, name) < 0 || fsync(directory) < 0))
        r = -errno;
    if (r < 0)
        unlinkat(directory, unfinished, 0);
    return r;
}
