/* Tells notes from answers, and decodes their members. A note never fails its job, whatever its members hold.
 */
#include "exec/note.h"

#include <jansson.h>

#include "base/text.h"

constexpr size_t MESSAGE_SIZE_MAX = 200;

/* A message beside unknown members is more likely a mistyped answer. */
bool line_is_note(const Answer *line) {
    return (line->log.data || line->progress.data || (line->message.data && line->unknown_count == 0)) &&
           !line->result.data && !line->error.data && !line->retry_after.data;
}

/* Appends the text of a string, or the JSON of any other value. So does a string that is not Unicode. */
static void add_text_of(Buffer *out, Slice value) {
    bool is_string = value.data[0] == '"';

    if (is_string && !memchr(value.data, '\\', value.size)) {
        buffer_add(out, value.data + 1, value.size - 2);
        return;
    }
    json_auto_t *string =
        is_string ? json_loadb(value.data, value.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, nullptr) : nullptr;
    if (string)
        buffer_add(out, json_string_value(string), json_string_length(string));
    else
        add_on_one_line(out, value);
    buffer_replace(out, 0, '\0', ' ');
}

/* strtod() cannot run past the slice, because the rest of the line follows the number and ends it. */
static double progress_in(Slice value) {
    char *end = nullptr;
    double number = value.data ? strtod(value.data, &end) : 0;

    return value.data && end == value.data + value.size ? MAX(MIN(number, 1.0), 0.0) : NO_PROGRESS;
}

Note *note_read(const Answer *line, Assignment *assignment) {
    Note *note = NEW(Note);

    *note = (Note){.assignment = assignment, .progress = progress_in(line->progress)};
    if (member_is_given(line->log)) {
        add_text_of(&note->log, line->log);
        if (note->log.size == 0 || note->log.data[note->log.size - 1] != '\n')
            buffer_add_char(&note->log, '\n');
    }
    if (member_is_given(line->message)) {
        AUTO_BUFFER Buffer text = {};
        add_text_of(&text, line->message);
        note->message =
            xasprintf("%.*s", (int)utf8_cut(slice_of(&text), MESSAGE_SIZE_MAX), buffer_text(&text));
    }
    return note;
}

size_t notes_size(const List *notes) {
    size_t size = 0;

    LIST_FOR_EACH(Note, note, notes, node)
        size += sizeof *note + note->log.capacity + (note->message ? MESSAGE_SIZE_MAX : 0);
    return size;
}

void notes_free(List *notes) {
    for (Note *note; (note = LIST_POP(notes, Note, node)); free(note)) {
        buffer_free(&note->log);
        free(note->message);
    }
}
