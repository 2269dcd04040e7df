#include "map/items.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "base/fd.h"
#include "proto/bytes.h"
#include "terminal.h"

enum {
    READ_SIZE = 64 * KIB
};

static const char byte_order_mark[] = "\ufeff";

/* Returns NULL, or why these bytes cannot be the start of a line. */
static char *check_line(const ItemReader *reader, const char *line, size_t size) {
    bool first = reader->number == 0;

    if (first && size >= 2 && (!memcmp(line, "\xff\xfe", 2) || !memcmp(line, "\xfe\xff", 2)))
        return xstrdup("the input is UTF-16; save it as UTF-8, or pass it through `iconv -f UTF-16`");
    if (memchr(line, '\0', size))
        return xasprintf("line %" PRId64 " of the input holds a NUL; for items that end in NUL, use -0",
                         reader->number + 1);
    return NULL;
}

static void add_line(const char *line, size_t size, json_t *items) {
    /* Files that were joined with cat have one at the start of each. */
    if (size >= strlen(byte_order_mark) && !memcmp(line, byte_order_mark, strlen(byte_order_mark))) {
        line += strlen(byte_order_mark);
        size -= strlen(byte_order_mark);
    }
    while (size > 0 && line[size - 1] == '\r')
        size--;
    if (strspn(line, " \t") < size)
        json_array_append_new(items, bytes_to_json(line, size));
}

/* An item that is not `whole` goes on in input that has not been read yet. */
static void take(ItemReader *reader, const char *item, size_t size, bool whole, json_t *items) {
    if (!reader->null_separated && !reader->skipping)
        reader->fatal = check_line(reader, item, size);
    if (reader->fatal)
        return;
    if (!reader->skipping && size > WORD_SIZE_MAX) {
        note("%s %" PRId64 " of the input is left out: it is longer than an argument can be (128 KiB)",
             reader->null_separated ? "item" : "line", reader->number + 1);
        reader->refused++;
    } else if (!reader->skipping && reader->null_separated) {
        json_array_append_new(items, bytes_to_json(item, size));
    } else if (!reader->skipping) {
        add_line(item, size, items);
    }
    reader->skipping = !whole;
    reader->number += whole;
}

static bool has_old_mac_line_ends(const ItemReader *reader, const char *rest, size_t size) {
    return !reader->null_separated && reader->number == 0 && !reader->skipping && size > 1 &&
           memchr(rest, '\r', size - 1);
}

static ssize_t read_input(Buffer *into) {
    ssize_t got = 0;

    while ((got = read_some(STDIN_FILENO, into, READ_SIZE)) == -EAGAIN)
        poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, -1);
    return got;
}

bool items_read(ItemReader *reader, json_t *items) {
    Buffer *unread = &reader->unread;
    size_t searched = unread->size;
    ssize_t got = read_input(unread);

    if (got < 0) {
        reader->fatal = xasprintf("cannot read the input: %s", strerrordesc_np((int)-got));
        return false;
    }
    const char *item = unread->data, *end = item + unread->size;
    for (const char *from = item + searched, *stop;
         !reader->fatal && (stop = memchr(from, reader->null_separated ? '\0' : '\n', (size_t)(end - from)));
         from = item = stop + 1)
        take(reader, item, (size_t)(stop - item), true, items);

    size_t rest = (size_t)(end - item);
    if (!reader->fatal && rest > 0 && (got == 0 || reader->skipping || rest > WORD_SIZE_MAX)) {
        if (has_old_mac_line_ends(reader, item, rest) && !memchr(item, '\0', rest))
            reader->fatal =
                xstrdup("the input's lines end in CR alone; pass it through `tr '\\r' '\\n'`, or use -0");
        else
            take(reader, item, rest, got == 0, items);
        rest = 0;
    }
    buffer_drop_front(unread, unread->size - rest);
    return got > 0 && !reader->fatal;
}
