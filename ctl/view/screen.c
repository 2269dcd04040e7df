/* Switches the terminal's modes, and writes a frame at once so that it does not flicker. */
#include "view/screen.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/text.h"

static const char enter_screen[] = "\033[?1049h\033[?25l\033[?7l",
                  leave_screen[] = "\033[?7h\033[?25h\033[?1049l";

static struct termios usual_modes;
static bool is_taken;

static struct {
    FILE *usual_stdout;
    char *text;
    size_t size;
} capture;

void screen_take() {
    if (is_taken)
        return;
    /* In the background this stops the program, so that it does not take the shell's modes for the usual. */
    tcdrain(STDIN_FILENO);
    if (tcgetattr(STDIN_FILENO, &usual_modes) == 0) {
        struct termios modes = usual_modes;
        modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        modes.c_cc[VMIN] = 1;
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    }
    write_all(STDOUT_FILENO, enter_screen, strlen(enter_screen));
    is_taken = true;
    before_dying(screen_give_back);
}

void screen_give_back() {
    if (!TAKE(is_taken))
        return;
    write_all(STDOUT_FILENO, leave_screen, strlen(leave_screen));
    tcsetattr(STDIN_FILENO, TCSANOW, &usual_modes);
}

size_t screen_rows() {
    struct winsize size = {};

    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return size.ws_row > 0 ? size.ws_row : 24;
}

void screen_show(Slice lines) {
    AUTO_BUFFER Buffer screen = {};

    for (size_t row = 1, rows = screen_rows(); row <= rows; row++) {
        Slice line = slice_take_lines(&lines, 1);
        buffer_printf(&screen, "\033[%zuH\033[K%.*s", row, (int)MAX(line.size, 1) - 1, line.data);
    }
    write_all(STDOUT_FILENO, screen.data, screen.size);
}

void capture_begin() {
    capture.usual_stdout = stdout;
    stdout = open_memstream(&capture.text, &capture.size);
}

void capture_end(Buffer *into) {
    fclose(stdout);
    stdout = capture.usual_stdout;
    buffer_add(into, capture.text, capture.size);
    free_and_clear(&capture.text);
}

size_t count_lines(Slice text) {
    size_t count = 0;

    while (slice_take_lines(&text, 1).size > 0)
        count++;
    return count;
}

void print_line(Style style, const char *text) {
    AUTO_BUFFER Buffer printable = {};
    AUTO_BUFFER Buffer fitted = {};

    add_escaped(&printable, text);
    add_fitted(&fitted, buffer_text(&printable), terminal_width(STDOUT_FILENO));
    printf("%s%s%s\n", style_on(style), buffer_text(&fitted), style_off(style));
}
