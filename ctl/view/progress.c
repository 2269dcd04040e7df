/* Draws and erases the progress bar. */
#include "view/progress.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "view/terminal.h"

constexpr int BAR_WIDTH_MIN = 8;
constexpr int BAR_WIDTH_MAX = 40;
constexpr int LABEL_WIDTH_MAX = 24;

static const char erase_line[] = "\r\033[K";

static void add_figures(Buffer *out, const Progress *progress, Usec now) {
    Usec left = estimate_time_left(&progress->estimate, now - progress->began,
                                   progress->total - progress->ended_before);

    buffer_printf(out, " %" PRId64 "/%" PRId64 "%s", progress->ended, progress->total,
                  progress->total_is_final ? "" : "+");
    if (progress->failed > 0)
        buffer_printf(out, ", %" PRId64 " failed", progress->failed);
    if (progress->total_is_final && left != NEVER)
        buffer_printf(out, ", %s left", format_duration((left / SECOND + 1) * SECOND).text);
}

static void add_bar(Buffer *out, const Progress *progress, size_t width) {
    size_t filled = (size_t)progress->ended * width / (size_t)MAX(progress->total, 1);

    buffer_add_text(out, " [");
    for (size_t i = 0; i < width; i++)
        buffer_add_char(out, i < filled ? '#' : '-');
    buffer_add_char(out, ']');
}

void progress_draw(Progress *progress) {
    AUTO_BUFFER Buffer label = {};
    AUTO_BUFFER Buffer figures = {};
    AUTO_BUFFER Buffer line = {};
    AUTO_BUFFER Buffer out = {};
    Usec now = monotonic_now();

    estimate_update(&progress->estimate, now - progress->began, progress->ended - progress->ended_before);
    if (!progress->enabled || !progress->label || now - progress->drawn < PROGRESS_INTERVAL)
        return;
    /* One column short, as some terminals wrap on reaching the last. */
    size_t width = terminal_width(STDERR_FILENO) - 1;
    add_escaped(&label, progress->label);
    add_fitted(&line, buffer_text(&label), LABEL_WIDTH_MAX);
    add_figures(&figures, progress, now);
    size_t used = text_width(buffer_text(&line)) + figures.size + strlen(" []");
    if (used + BAR_WIDTH_MIN <= width)
        add_bar(&line, progress, MIN(width - used, BAR_WIDTH_MAX));
    buffer_add_text(&line, figures.data);

    buffer_add_text(&out, erase_line);
    add_fitted(&out, line.data, width);
    write_all(STDERR_FILENO, out.data, out.size);
    progress->drawn = now;
    progress->visible = true;
}

void progress_erase(Progress *progress) {
    if (!TAKE(progress->visible))
        return;
    write_all(STDERR_FILENO, erase_line, strlen(erase_line));
    progress->drawn = 0;
}
