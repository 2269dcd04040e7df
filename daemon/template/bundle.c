/* Writes and reads bundles. */
#include "template/bundle.h"

void bundle_add(Buffer *bundle, const char *item) {
    buffer_add_number(bundle, (int64_t)strlen(item));
    buffer_add_char(bundle, ':');
    buffer_add_text(bundle, item);
}

/* Returns no data at the end. It never reads past the end, even if the store is damaged. */
static Slice take_item(const char **rest) {
    char *colon = nullptr;
    size_t size = strtoul(*rest, &colon, 10);

    if (*colon != ':')
        return (Slice){};

    Slice item = {colon + 1, strnlen(colon + 1, size)};
    *rest = item.data + item.size;
    return item;
}

int64_t bundle_count(const char *bundle) {
    int64_t count = 0;

    while (take_item(&bundle).data)
        count++;
    return count;
}

void bundle_split(Words *items, const char *bundle) {
    for (Slice item; (item = take_item(&bundle)).data;) {
        buffer_add(&items->bytes, item.data, item.size);
        buffer_add_char(&items->bytes, '\0');
    }
}
