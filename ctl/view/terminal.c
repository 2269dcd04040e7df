/* Prints messages and colours, and measures text in terminal columns. */
#include "view/terminal.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sysexits.h>
#include <unistd.h>
#include <wchar.h>

#include "base/fd.h"
#include "base/text.h"
#include "proto/varlink.h"

static const char ellipsis[] = "...";

static void write_message(const Buffer *printable) {
    AUTO_FREE char *line = xasprintf("%s: %s\n", program_invocation_short_name, buffer_text(printable));

    write_all(STDERR_FILENO, line, strlen(line));
}

__attribute__((format(printf, 1, 0))) static void say(const char *format, va_list arguments) {
    AUTO_BUFFER Buffer message = {};
    AUTO_BUFFER Buffer printable = {};

    buffer_vprintf(&message, format, arguments);
    add_escaped(&printable, buffer_text(&message));
    write_message(&printable);
}

void note_lines(const char *message) {
    AUTO_BUFFER Buffer printable = {};

    add_escaped_lines(&printable, message, 2);
    write_message(&printable);
}

void note(const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

static void (*restore_terminal)();

void before_dying(void (*restore)()) {
    restore_terminal = restore;
}

void die(int exit_code, const char *format, ...) {
    va_list arguments;

    if (restore_terminal)
        restore_terminal();
    /* Do not wait for the lock: another thread may be stuck writing to a stalled terminal. */
    if (ftrylockfile(stdout) == 0)
        fflush_unlocked(stdout);
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    _exit(exit_code);
}

void die_of(int signal_number) {
    sigset_t set;

    sigemptyset(&set);
    sigaddset(&set, signal_number);
    signal(signal_number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
    raise(signal_number);
    _exit(128 + signal_number);
}

void flush_output() {
    if (fflush(stdout) != 0 || ferror(stdout))
        die(EX_IOERR, "cannot write to standard output: %s", strerrordesc_np(errno));
}

void print_json(const json_t *value) {
    AUTO_BUFFER Buffer line = {};

    add_json(&line, value);
    puts(buffer_text(&line));
}

static bool wants_colour() {
    static enum {
        UNKNOWN,
        NO,
        YES
    } answer;

    if (answer == UNKNOWN) {
        const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
        answer = isatty(STDOUT_FILENO) && !(refusal && *refusal) && !(terminal && streq(terminal, "dumb"))
                     ? YES
                     : NO;
    }
    return answer == YES;
}

const char *style_on(Style style) {
    static const char *const sequences[] = {
        [STYLE_PLAIN] = "",        [STYLE_BOLD] = "\033[1m",    [STYLE_FAINT] = "\033[2m",
        [STYLE_GOOD] = "\033[32m", [STYLE_ACTIVE] = "\033[36m", [STYLE_WARNING] = "\033[33m",
        [STYLE_BAD] = "\033[31m",  [STYLE_CHOSEN] = "\033[7m",
    };

    return wants_colour() ? sequences[style] : "";
}

const char *style_off(Style style) {
    return wants_colour() && style != STYLE_PLAIN ? "\033[0m" : "";
}

size_t terminal_width(int fd) {
    struct winsize size;

    if (ioctl(fd, TIOCGWINSZ, &size) < 0)
        return SIZE_MAX;
    return size.ws_col > 0 ? size.ws_col : 80;
}

static size_t character_width(uint32_t code_point) {
    static thread_local bool has_locale;

    if (code_point < 0x80)
        return 1;
    /* The locale is loaded only when needed, because that takes a fifth of a short run's time. */
    if (!has_locale)
        has_locale = uselocale(newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr));
    int width = wcwidth((wchar_t)code_point);
    return width < 0 ? 1 : (size_t)width;
}

/* Returns how many bytes fit in `*width` columns, and leaves the columns that they take. */
static size_t measure(const char *text, size_t *width) {
    size_t at = 0, used = 0;

    while (text[at]) {
        uint32_t code_point = (unsigned char)text[at];
        size_t length = code_point < 0x80 ? 1 : utf8_decode(text + at, strnlen(text + at, 4), &code_point);
        size_t columns = character_width(code_point);
        if (used + columns > *width)
            break;
        used += columns;
        at += MAX(length, 1);
    }
    *width = used;
    return at;
}

size_t text_width(const char *text) {
    size_t width = SIZE_MAX;

    measure(text, &width);
    return width;
}

size_t text_fitting(const char *text, size_t width) {
    return measure(text, &width);
}

void add_fitted(Buffer *out, const char *text, size_t width) {
    size_t room = width;
    size_t length = measure(text, &room);
    bool marked = text[length] && width > strlen(ellipsis);

    if (marked) {
        room = width - strlen(ellipsis);
        length = measure(text, &room);
    }
    buffer_add(out, text, length);
    if (marked)
        buffer_add_text(out, ellipsis);
}

/* Leaves out the middle of the text, so that it fits. At most `head` columns of its start stay. */
static void add_both_ends(Buffer *out, const char *text, size_t width, size_t head) {
    size_t whole = text_width(text), kept = measure(text, &head);
    size_t skipped = whole - (width - head - strlen(ellipsis)) + 1, from = measure(text, &skipped);

    buffer_add(out, text, kept);
    buffer_add_text(out, ellipsis);
    buffer_add_text(out, text + from);
}

void add_focused(Buffer *out, const char *text, size_t width, Focus focus) {
    Slice whole = slice_of_text(text);
    size_t mark = strlen(ellipsis), end = utf8_cut(whole, whole.size - MIN(focus.after, whole.size));
    size_t start = utf8_cut(whole, MIN(focus.before, end));
    AUTO_FREE char *front = xasprintf("%.*s", (int)end, text);
    size_t room = width - MIN(width, text[end] ? mark : 0);

    if (focus.before + focus.after == 0 || room <= 3 * mark || text_width(front) <= room ||
        text_width(text) <= width) {
        add_fitted(out, text, width);
        return;
    }

    size_t wanted = text_width(front + start) + mark + 1;
    if (wanted <= room) {
        add_both_ends(out, front, room, MIN(room - wanted, room / 2));
    } else {
        buffer_add_text(out, ellipsis);
        if (text_width(front + start) <= room - mark)
            buffer_add_text(out, front + start);
        else
            add_both_ends(out, front + start, room - mark, (room - 2 * mark) / 2);
    }
    buffer_add_text(out, text[end] ? ellipsis : "");
}

void print_wrapped(const char *text, size_t indent) {
    size_t width = terminal_width(STDOUT_FILENO);

    for (;;) {
        size_t room = MAX(width, indent + 10) - indent;
        size_t length = measure(text, &room);
        const char *space = text[length] ? memrchr(text, ' ', length + 1) : nullptr;
        if (space && space > text)
            length = (size_t)(space - text);
        printf("%.*s\n", (int)length, text);
        text += length + (text[length] == ' ');
        if (!*text)
            return;
        printf("%*s", (int)indent, "");
    }
}
