/* Decodes the escape sequences that terminals send for keys. */
#include "view/keys.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

/* An escape that nothing follows within this time is the key Esc. */
constexpr Usec SEQUENCE_GAP_MAX = 50 * MSEC;

/* Returns 0 if none comes. */
static char next_byte() {
    struct pollfd input = {STDIN_FILENO, POLLIN};
    char byte = 0;

    if (poll_until(&input, 1, monotonic_now() + SEQUENCE_GAP_MAX) <= 0 || read(STDIN_FILENO, &byte, 1) <= 0)
        return 0;
    return byte;
}

/* An unknown sequence is read to its end, so that none of its letters counts as a key. */
static Key read_sequence() {
    static const struct {
        const char *endings;
        Key key;
    } known[] = {{"A", KEY_UP},         {"B", KEY_DOWN},       {"5~", KEY_PAGE_UP},
                 {"6~", KEY_PAGE_DOWN}, {"H 1~ 7~", KEY_HOME}, {"F 4~ 8~", KEY_END}};
    AUTO_BUFFER Buffer ending = {};
    char byte = next_byte();

    while (byte == KEY_ESCAPE)
        byte = next_byte();
    if (byte != '[' && byte != 'O')
        return byte ? KEY_UNKNOWN : KEY_ESCAPE;
    do {
        byte = next_byte();
        buffer_add_char(&ending, byte);
    } while ((byte >= ' ' && byte < '@') || byte == '[');
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (is_among(slice_of(&ending), known[i].endings))
            return known[i].key;
    return KEY_UNKNOWN;
}

int read_key() {
    unsigned char byte = 0;

    if (read(STDIN_FILENO, &byte, 1) <= 0)
        return KEY_HANGUP;
    if (byte == KEY_ESCAPE)
        return (int)read_sequence();
    return byte == '\r' ? KEY_ENTER : byte;
}
