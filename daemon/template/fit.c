/* Measures a command as execve() does, and shrinks a bundle until its command fits. */
#include "template/fit.h"

#include <unistd.h>

#include "template/bundle.h"

/* For the variables that wpd adds, and for a command that passes its arguments on with a few more. */
constexpr size_t HEADROOM = 32 * KIB;

/* The limit that comes with the usual stack of 8 MiB. A job may start programs with such a stack even if the
 * daemon has a larger one. */
constexpr size_t USUAL_LIMIT = 2 * MIB;

static size_t size_with_pointers(const Words *words) {
    size_t size = words->bytes.size;

    FOR_EACH_WORD(word, words)
        size += sizeof(char *);
    return size;
}

size_t fit_room(const Words *environment) {
    size_t limit = MIN((size_t)sysconf(_SC_ARG_MAX), USUAL_LIMIT);

    return limit - MIN(limit, size_with_pointers(environment) + HEADROOM);
}

/* A quick upper bound, which keeps the command that is then measured small. */
static int64_t count_candidates(Template template, size_t room, const char *item, int64_t count) {
    size_t at_least = 0, at_most = 0;
    int64_t taken = 0;

    template.bundled = false;
    for (; taken < count; taken++, item += strlen(item) + 1) {
        at_least += strlen(item) + 1;
        at_most += template_size(template, item);
        if (at_least > room || at_most > COMMAND_SIZE_MAX)
            break;
    }
    return MAX(taken, 1);
}

static size_t command_size(Template template, const char *bundle) {
    AUTO_WORDS Words arguments = {};

    template.position = INT64_MAX - 1; /* the longest that {#} can be */
    template_expand(&arguments, template, bundle);
    return size_with_pointers(&arguments);
}

int64_t fit_bundle(Words *bundles, Template template, size_t room, const char **items, int64_t count) {
    AUTO_BUFFER Buffer bundle = {};

    /* A script is a single word, and grows with each item. */
    if (template.shell)
        room = MIN(room, WORD_SIZE_MAX);
    for (count = count_candidates(template, room, *items, count);; buffer_resize(&bundle, 0)) {
        const char *item = *items;
        for (int64_t i = 0; i < count; i++, item += strlen(item) + 1)
            bundle_add(&bundle, item);

        size_t size = count > 1 ? command_size(template, buffer_text(&bundle)) : 0;
        if (size <= room) {
            words_add(bundles, buffer_text(&bundle));
            *items = item;
            return count;
        }
        count = MAX(count * (int64_t)room / (int64_t)size, 1);
    }
}
