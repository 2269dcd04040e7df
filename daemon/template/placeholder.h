/* The parts of an item that a template can name. */
#pragma once

#include "base/buffer.h"

#define PLACEHOLDER "{}"
#define NUMBER_PLACEHOLDER "{#}"
constexpr int COLUMN_MAX = 999;

typedef enum PathPart {
    PART_WHOLE,
    PART_STEM,      /* {.} */
    PART_NAME,      /* {/} */
    PART_DIRECTORY, /* {//} */
    PART_NAME_STEM, /* {/.} */
} PathPart;

typedef struct Placeholder {
    const char *start, *end; /* NULL if there is none */
    int column;              /* from 1, or 0 for the whole item */
    PathPart part;
    bool is_number; /* it stands for the job's number, and not for the item */
} Placeholder;

/* What counts as a placeholder. All zeros is {} and its parts alone. */
typedef struct PlaceholderSyntax {
    bool has_columns, has_number;
    const char *replace; /* if set, the only placeholder */
} PlaceholderSyntax;

static inline const char *placeholder_for_item(PlaceholderSyntax syntax) {
    return syntax.replace ? syntax.replace : PLACEHOLDER;
}

/* Returns the first placeholder in `text` at or after `from`. */
Placeholder placeholder_find(const char *text, const char *from, PlaceholderSyntax syntax);

#define FOR_EACH_PLACEHOLDER(placeholder, text, syntax)                                                      \
    for (Placeholder placeholder = placeholder_find(text, text, syntax); placeholder.start;                  \
         placeholder = placeholder_find(text, placeholder.end, syntax))

/* Whether the text has a placeholder for the item or a part of it. */
bool placeholder_names_item(const char *text, PlaceholderSyntax syntax);

/* Reads a column's number, if any, and an ending from `digits` on. `start` is the opening brace. */
Placeholder placeholder_read_after(const char *start, const char *digits, bool has_columns);

/* If `text` begins with the end of a placeholder, such as "}" or "/.}", returns the text after it.
 * Otherwise returns NULL. */
const char *placeholder_read_ending(const char *text, PathPart *part);

/* Whether the brace follows a dollar sign, as in ${1}. */
static inline bool opens_shell_parameter(const char *text, const char *brace) {
    return brace > text && brace[-1] == '$';
}

Slice path_part(const char *path, PathPart part);
