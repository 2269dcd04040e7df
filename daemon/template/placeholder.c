/* Finds placeholders in text, and extracts the parts of a path that they stand for. */
#include "template/placeholder.h"

constexpr int COLUMN_DIGITS_MAX = 3;

const char *placeholder_read_ending(const char *text, PathPart *part) {
    static const char *const endings[] = {[PART_WHOLE] = "}",
                                          [PART_STEM] = ".}",
                                          [PART_NAME] = "/}",
                                          [PART_DIRECTORY] = "//}",
                                          [PART_NAME_STEM] = "/.}"};

    for (*part = 0; *part < COUNT_OF(endings); ++*part)
        if (starts_with(text, endings[*part]))
            return text + strlen(endings[*part]);
    return nullptr;
}

Placeholder placeholder_read_after(const char *start, const char *digits, bool has_columns) {
    Placeholder found = {start};
    const char *at = digits;

    for (; has_columns && at < digits + COLUMN_DIGITS_MAX && *at >= (found.column ? '0' : '1') && *at <= '9';
         at++)
        found.column = 10 * found.column + (*at - '0');
    found.end = placeholder_read_ending(at, &found.part);
    return found.end ? found : (Placeholder){};
}

Placeholder placeholder_find(const char *text, const char *from, PlaceholderSyntax syntax) {
    if (syntax.replace) {
        const char *start = strstr(from, syntax.replace);
        return (Placeholder){start, start ? start + strlen(syntax.replace) : nullptr};
    }
    for (const char *brace = from; (brace = strchr(brace, '{')); brace++) {
        Placeholder found = placeholder_read_after(brace, brace + 1, syntax.has_columns);
        if (syntax.has_number && starts_with(brace, NUMBER_PLACEHOLDER))
            found = (Placeholder){brace, brace + strlen(NUMBER_PLACEHOLDER), .is_number = true};
        if (found.start && (!opens_shell_parameter(text, brace) || brace[1] == '}'))
            return found;
    }
    return (Placeholder){};
}

bool placeholder_names_item(const char *text, PlaceholderSyntax syntax) {
    syntax.has_number = false;
    return placeholder_find(text, text, syntax).start;
}

static Slice directory_of(const char *path) {
    size_t size = strlen(path);

    while (size > 1 && path[size - 1] == '/')
        size--;
    while (size > 0 && path[size - 1] != '/')
        size--;
    while (size > 1 && path[size - 1] == '/')
        size--;
    return size > 0 ? (Slice){path, size} : slice_of_text(".");
}

Slice path_part(const char *path, PathPart part) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path, *dot = strrchr(name, '.');
    const char *start = part == PART_NAME || part == PART_NAME_STEM ? name : path;

    if (part == PART_DIRECTORY)
        return directory_of(path);
    return dot && (part == PART_STEM || part == PART_NAME_STEM) ? (Slice){start, (size_t)(dot - start)}
                                                                : slice_of_text(start);
}
