/* Splits a stream of received bytes into messages at each NUL. */
#include "proto/varlink.h"

const char *inbox_next(Inbox *inbox, size_t *size) {
    const char *start = buffer_text(&inbox->bytes) + inbox->taken;
    size_t length = inbox->searched + strlen(start + inbox->searched);

    inbox->searched = length;
    if (length == inbox_unread(inbox))
        return nullptr;
    inbox->taken += length + 1;
    inbox->searched = 0;
    *size = length;
    return start;
}

char *inbox_reserve(Inbox *inbox, size_t size) {
    buffer_drop_front(&inbox->bytes, TAKE(inbox->taken));
    return buffer_reserve(&inbox->bytes, size);
}

void inbox_clear(Inbox *inbox) {
    buffer_free(&inbox->bytes);
    *inbox = (Inbox){};
}
