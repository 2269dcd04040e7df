/* Makes a job's tag, and writes lines with it. */
#include "view/tag.h"

#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"
#include "client/client.h"
#include "view/jobs.h"

constexpr int WRITE_SIZE = 64 * KIB;

void tag_check_usage(const Options *options) {
    if (options->tag && options->json)
        usage_error("give either --tag or --json, not both");
}

void tag_of_job(Buffer *tag, const json_t *job, int fd) {
    AUTO_WORDS Words items = {};
    AUTO_BUFFER Buffer text = {};

    job_add_items(&items, job);
    buffer_add_joined(&text, &items, " ");
    if (words_are_empty(&items))
        buffer_add_number(&text, integer_of(job, "id"));
    if (strpbrk(buffer_text(&text), "\r\n") || isatty(fd))
        add_escaped(tag, buffer_text(&text));
    else
        buffer_add_text(tag, buffer_text(&text));
    buffer_add_char(tag, '\t');
}

int tag_write(int fd, Slice tag, Slice bytes, bool *mid_line) {
    AUTO_BUFFER Buffer out = {};
    int r = 0;

    while (bytes.size > 0 && r >= 0) {
        Slice line = slice_take_lines(&bytes, 1);
        if (!*mid_line)
            buffer_add(&out, tag.data, tag.size);
        *mid_line = line.size == 0;
        if (*mid_line)
            line = TAKE(bytes);
        buffer_add(&out, line.data, line.size);
        if (out.size >= WRITE_SIZE || bytes.size == 0) {
            r = write_all(fd, out.data, out.size);
            buffer_resize(&out, 0);
        }
    }
    return r;
}
