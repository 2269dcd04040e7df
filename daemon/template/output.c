/* Fills in the name of an output file, and keeps items from leading it out of its directory. */
#include "template/output.h"

#include "template/columns.h"

static const char *first_placeholder(Template template) {
    if (!template.output || !template.mapped || template.is_before_0_4)
        return nullptr;
    return placeholder_find(template.output, template.output, template_syntax(template)).start;
}

bool output_has_placeholders(Template template) {
    return first_placeholder(template);
}

/* The text between the ids is filled in piece by piece, so that an {id} in an item stays text. */
char *output_path(Template template, const char *item, int64_t id) {
    bool has_placeholders = output_has_placeholders(template);
    Buffer path = {};

    if (!template.output)
        return nullptr;
    for (const char *rest = template.output;; rest += strlen(ID_PLACEHOLDER)) {
        const char *end = strstr(rest, ID_PLACEHOLDER) ?: rest + strlen(rest);
        AUTO_FREE char *piece = xasprintf("%.*s", (int)(end - rest), rest);

        if (has_placeholders)
            template_fill(&path, template, piece, item);
        else
            buffer_add_text(&path, piece);
        if (!*end)
            return buffer_release(&path);
        buffer_add_number(&path, id);
        rest = end;
    }
}

char *output_check_item(Template template, const char *item) {
    const char *first = first_placeholder(template);

    if (!first)
        return nullptr;

    AUTO_FREE char *path = output_path(template, item, 0);
    const char *below = path; /* the part of it below the fixed directory */
    for (const char *at = template.output; at < first; at++)
        if (*at == '/' && strchr(below, '/'))
            below = strchr(below, '/') + 1;

    AUTO_FREE char *enclosed = xasprintf("/%s/", below);
    if (strstr(enclosed, "/../") || (below == path && path[0] == '/'))
        return xstrdup("it would lead --output out of its directory; {/} is the item's file name alone");
    return path[0] ? nullptr : xstrdup("it would leave --output empty");
}

static bool names_whole_column(Template template, int column) {
    FOR_EACH_PLACEHOLDER(found, template.output, template_syntax(template))
        if (found.is_number || (found.part == PART_WHOLE && (found.column == 0 || found.column == column)))
            return true;
    return false;
}

static bool may_be_shared(Template template, const char *item) {
    AUTO_WORDS Words columns = {};

    if (!output_has_placeholders(template))
        return true;
    for (int column = template.colsep ? columns_split(&columns, item, template.colsep) : 1; column > 0;
         column--)
        if (!names_whole_column(template, column))
            return true;
    return false;
}

bool output_is_emptied(Template template, const char *item, int64_t attempt) {
    if (!template.mapped || strstr(template.output, ID_PLACEHOLDER))
        return attempt == 1;
    return !may_be_shared(template, item);
}
