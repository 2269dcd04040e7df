/* A state machine that follows the strings and brackets of a line, and picks out its "id". */
#include "exec/outline.h"

#include "base/units.h"

static bool is_space(char c) {
    return c == ' ' || c == '\t' || c == '\r';
}

static void add_to_member(Outline *outline, char c) {
    if (outline->member_size < sizeof outline->member - 1)
        outline->member[outline->member_size++] = c;
}

static void end_member(Outline *outline) {
    static const char key[] = "\"id\":";

    outline->member[TAKE(outline->member_size)] = '\0';
    if (!starts_with(outline->member, key))
        return;
    outline->id_count++;
    if (parse_integer(outline->member + strlen(key), 1, INT64_MAX, &outline->id) < 0)
        outline->id = 0;
}

static OutlineState step_in_object(Outline *outline, char c) {
    if (outline->depth == 0 && (c == ',' || c == '}')) {
        end_member(outline);
        return c == '}' ? OUTLINE_AFTER_OBJECT : OUTLINE_IN_OBJECT;
    }
    if (!is_space(c))
        add_to_member(outline, c);
    outline->depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    return outline->depth < 0 ? OUTLINE_BROKEN : c == '"' ? OUTLINE_IN_STRING : OUTLINE_IN_OBJECT;
}

static OutlineState step(Outline *outline, char c) {
    switch (outline->state) {
    case OUTLINE_BEFORE_OBJECT:
        return c == '{' ? OUTLINE_IN_OBJECT : is_space(c) ? OUTLINE_BEFORE_OBJECT : OUTLINE_BROKEN;
    case OUTLINE_IN_OBJECT:
        return step_in_object(outline, c);
    case OUTLINE_IN_STRING:
        add_to_member(outline, c);
        return c == '"' ? OUTLINE_IN_OBJECT : c == '\\' ? OUTLINE_AFTER_BACKSLASH : OUTLINE_IN_STRING;
    case OUTLINE_AFTER_BACKSLASH:
        return OUTLINE_IN_STRING;
    case OUTLINE_AFTER_OBJECT:
        return is_space(c) ? OUTLINE_AFTER_OBJECT : OUTLINE_BROKEN;
    case OUTLINE_BROKEN:
        break;
    }
    return OUTLINE_BROKEN;
}

void outline_add(Outline *outline, Slice part) {
    outline->size += (int64_t)part.size;
    for (size_t i = 0; i < part.size && outline->state != OUTLINE_BROKEN; i++)
        outline->state = step(outline, part.data[i]);
}

int64_t outline_job(const Outline *outline) {
    return outline->state == OUTLINE_AFTER_OBJECT && outline->id_count == 1 ? outline->id : 0;
}
