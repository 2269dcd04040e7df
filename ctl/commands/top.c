/* `wpctl top`: a status screen with charts, which is redrawn until the user quits. */
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/signals.h"
#include "client/client.h"
#include "commands/commands.h"
#include "view/overview.h"
#include "view/terminal.h"

constexpr int ANSWER_AWAITED_MSEC = 500;
constexpr int POINTS_MAX = 120;
constexpr int CAPTION_WIDTH = 22;
constexpr int LINES_PER_POOL = 8; /* not counting its workers */

static const char enter_screen[] = "\033[?1049h\033[?25l\033[?7l",
                  leave_screen[] = "\033[?7h\033[?25h\033[?1049l";

typedef struct Top {
    Client client;
    json_t *status; /* NULL while the daemon is away */
    json_t *charts; /* for each pool, the last figures of each series */
    Usec sampled_at;
    bool has_asked; /* a Status call has been sent and not yet answered */
} Top;

static struct termios usual_modes;

static void take_screen() {
    struct termios modes;

    if (tcgetattr(STDIN_FILENO, &usual_modes) == 0) {
        modes = usual_modes;
        modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    }
    write_all(STDOUT_FILENO, enter_screen, strlen(enter_screen));
}

static void give_screen_back() {
    write_all(STDOUT_FILENO, leave_screen, strlen(leave_screen));
    tcsetattr(STDIN_FILENO, TCSANOW, &usual_modes);
}

static void add_point(json_t *chart, const char *series, double value) {
    json_t *points = json_object_get(chart, series);

    json_array_append_new(points, json_real(value));
    if (json_array_size(points) > POINTS_MAX)
        json_array_remove(points, 0);
}

static void note_pool(Top *top, const json_t *pool, Usec interval) {
    const char *name = text_of(pool, "name");
    int64_t attempts = integer_of(json_object_get(pool, "run_seconds"), "count");

    if (!json_object_get(top->charts, name))
        json_object_set_new(top->charts, name, json_pack("{s[] s[] s[]}", "ended/s", "running", "queued"));

    json_t *chart = json_object_get(top->charts, name);
    double ended = (double)MAX(attempts - integer_of(chart, "attempts"), 0);
    add_point(chart, "ended/s",
              json_object_get(chart, "attempts") ? ended * SECOND / (double)interval
                                                 : json_number_value(json_object_get(pool, "throughput")));
    add_point(chart, "running", (double)integer_of(pool, "running"));
    add_point(chart, "queued", (double)integer_of(pool, "queued"));
    json_object_set_new(chart, "attempts", json_integer(attempts));
}

/* A failure ends the program only at the first sample. Later, the daemon is shown as away. */
static void sample(Top *top) {
    Usec now = monotonic_now();
    Failure failure = {};
    const json_t *pool = nullptr;
    size_t index = 0;

    json_decref(TAKE(top->status));
    if (!top->has_asked && (!top->client.lost || client_reconnect(&top->client, 0))) {
        client_send(&top->client, "Status", json_pack("{ss*}", "pool", top->client.options->pool), false,
                    nullptr);
        top->has_asked = true;
    }
    if (!top->sampled_at)
        top->status = client_receive(&top->client);
    else if (top->has_asked && client_await(&top->client, -1, ANSWER_AWAITED_MSEC))
        top->status = client_try_receive(&top->client, &failure);
    top->has_asked &= !top->status && !failure.exit_code;
    failure_clear(&failure);
    json_array_foreach(json_object_get(top->status, "pools"), index, pool)
        note_pool(top, pool, now - top->sampled_at);
    top->sampled_at = now;
}

static bool speaks_utf8() {
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};

    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *locale = getenv(variables[i]);
        if (locale && *locale)
            return strcasestr(locale, "utf");
    }
    return false;
}

/* Each chart is scaled to its own highest value. */
static void print_chart(const json_t *chart, const char *series) {
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const letters[] = {"_", ".", ".", "-", "-", "=", "=", "#"};
    const json_t *points = json_object_get(chart, series);
    size_t count = json_array_size(points), width = terminal_width(STDOUT_FILENO);
    size_t first = count - MIN(count, MAX(width, CAPTION_WIDTH) - CAPTION_WIDTH);
    double highest = 0, latest = json_real_value(json_array_get(points, count - 1));

    for (size_t i = first; i < count; i++)
        highest = MAX(highest, json_real_value(json_array_get(points, i)));
    printf("  %-8s%10.*f  %s", series, latest > 0 && latest < 10 && strchr(series, '/') ? 1 : 0, latest,
           style_on(STYLE_ACTIVE));
    for (size_t i = first; i < count; i++) {
        double value = json_real_value(json_array_get(points, i));
        fputs((speaks_utf8() ? blocks : letters)[value > 0 ? 1 + (size_t)(value / highest * 6.49) : 0],
              stdout);
    }
    printf("%s\n", style_off(STYLE_ACTIVE));
}

static bool is_quiet(const json_t *pool) {
    return json_array_size(json_object_get(pool, "workers")) + (size_t)integer_of(pool, "queued") == 0;
}

/* What needs attention comes early, where a short screen cannot cut it off. */
static void print_frame(const Top *top, size_t rows) {
    const json_t *pools = json_object_get(top->status, "pools"), *pool = nullptr;
    size_t index = 0, active = 0;

    if (!top->status) {
        print_wrapped("The daemon does not answer. This goes on when it is back; q quits.", 0);
        return;
    }
    print_daemon(top->status);
    print_attention(top->status);
    json_array_foreach(pools, index, pool)
        active += !is_quiet(pool);
    size_t share = (rows - MIN(rows, 2 + 2 * (json_array_size(pools) - active))) / MAX(active, 1);
    json_array_foreach(pools, index, pool) {
        const json_t *chart = json_object_get(top->charts, text_of(pool, "name"));
        print_load(pool);
        if (is_quiet(pool))
            continue;
        print_measures(pool);
        print_chart(chart, "ended/s");
        print_chart(chart, "running");
        print_chart(chart, "queued");
        print_workers(pool, share - MIN(share, LINES_PER_POOL));
    }
    print_resources(top->status);
}

/* The frame is made in memory and written at once, so that it does not flicker. */
static void draw(const Top *top) {
    struct winsize size = {};
    AUTO_BUFFER Buffer screen = {};
    AUTO_FREE char *frame = nullptr;
    size_t frame_size = 0;
    FILE *terminal = stdout;

    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    size_t rows = size.ws_row > 0 ? size.ws_row : 24;
    stdout = open_memstream(&frame, &frame_size);
    print_frame(top, rows);
    fclose(stdout);
    stdout = terminal;

    Slice rest = {frame, frame_size};
    for (size_t row = 1; row <= rows; row++) {
        Slice line = slice_take_lines(&rest, 1);
        if (row == rows && rest.size > 0)
            line = slice_of_text("... more with -p POOL\n");
        buffer_printf(&screen, "\033[%zuH\033[K%.*s", row, (int)MAX(line.size, 1) - 1, line.data);
    }
    write_all(STDOUT_FILENO, screen.data, screen.size);
}

/* Returns whether to go on. */
static bool await_next_frame(const Top *top, int signals) {
    struct pollfd events[] = {{signals, POLLIN, 0}, {isatty(STDIN_FILENO) ? STDIN_FILENO : -1, POLLIN, 0}};
    char key = 0;

    poll_until(events, COUNT_OF(events), top->sampled_at + SECOND);
    int signal = signals_next(signals);
    if (signal == SIGTSTP) {
        give_screen_back();
        raise(SIGSTOP);
        take_screen();
    }
    if (events[1].revents && (read(STDIN_FILENO, &key, 1) <= 0 || key == 'q' || key == 'Q'))
        return false;
    return !signal || signal == SIGWINCH || signal == SIGTSTP;
}

static int run(const Options *options) {
    Top top = {{options}, .charts = json_object()};

    require_no_words(options);
    sample(&top);
    if (options->json) {
        print_json(top.status);
    } else if (!isatty(STDOUT_FILENO)) {
        print_frame(&top, SIZE_MAX);
    } else {
        AUTO_CLOSE int signals =
            signals_catch((int[]){SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGWINCH, SIGTSTP, 0});
        take_screen();
        for (draw(&top); await_next_frame(&top, signals); draw(&top))
            if (monotonic_now() >= top.sampled_at + SECOND)
                sample(&top);
        give_screen_back();
    }
    client_close(&top.client);
    json_decref(top.status);
    json_decref(top.charts);
    return EXIT_SUCCESS;
}

const Command command_top = {
    .name = "top",
    .arguments = "",
    .summary = "watch the pools live",
    .description =
        "Shows each pool with charts of the last seconds, until you press q or Ctrl-C. If standard\n"
        "output is not a terminal, prints the screen once.",
    .examples = "  wpctl top\n"
                "  wpctl top -p gpu\n",
    .takes = TAKES_JSON | TAKES_POOL,
    .run = run,
};
