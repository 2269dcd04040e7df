/* The end of a job's output, as `top` shows it. Only that end is ever fetched. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

typedef struct StreamTail {
    Buffer bytes;
    int64_t size; /* of the whole stream */
} StreamTail;

typedef struct LogTail {
    int64_t id;  /* 0 if no log is open */
    json_t *job; /* as it was when the streams were read; NULL before that */
    StreamTail streams[2];
    char *remark;     /* says where the output goes, if it is not kept */
    int64_t scrolled; /* lines back from the end */
} LogTail;

/* Both return the parameters of a ReadOutput. The first asks only for the sizes. The second takes its reply
 * and asks for the ends of the streams, or returns NULL if nothing has changed. */
json_t *log_tail_ask_sizes(const LogTail *tail);
json_t *log_tail_ask_ends(const LogTail *tail, const json_t *sizes);

void log_tail_update(LogTail *tail, const json_t *ends);

/* Whether the job, as List gives it, is still at the ending whose output has been read. */
bool log_tail_is_final(const LogTail *tail, const json_t *job);

/* Prints at most `height` lines. Each stream has a part of its own, since their order is not recorded. */
void log_tail_print(LogTail *tail, size_t height);

void log_tail_close(LogTail *tail);
