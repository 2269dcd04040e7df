/* Chooses the widths of a table's columns, and prints its rows. */
#include "view/table.h"

#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

enum {
    GAP = 2,
    LAST_COLUMN_PREFERRED = 24, /* other columns are dropped to give it this width */
    TERMINAL_COLUMN_MAX = 24,
};

void table_add(Table *table, Style style, const char *text) {
    Column *column = &table->columns[table->cell_count++ % table->column_count];

    buffer_add_char(&table->cells.bytes, (char)('0' + style));
    size_t start = table->cells.bytes.size;
    add_escaped(&table->cells.bytes, text ? text : "");
    size_t width = text_width(table->cells.bytes.data + start);
    buffer_add_char(&table->cells.bytes, '\0');
    column->width = MAX(column->width, width);
    column->wanted |= width > 0 && style != STYLE_FAINT;
}

static size_t width_before_last(const Table *table) {
    size_t width = table->indent;

    for (size_t i = 0; i + 1 < table->column_count; i++)
        width += table->columns[i].hidden ? 0 : table->columns[i].width + GAP;
    return width;
}

static bool drop_a_column(Table *table) {
    Column *least = NULL;

    for (Column *column = table->columns; column < table->columns + table->column_count; column++)
        if (!column->hidden && column->expendable > (least ? least->expendable : 0))
            least = column;
    if (least)
        least->hidden = true;
    return least;
}

static void lay_out(Table *table, bool more) {
    size_t available = terminal_width(STDOUT_FILENO);
    Column *last = &table->columns[table->column_count - 1];

    for (Column *column = table->columns; column <= last; column++) {
        if (!table->begun)
            column->hidden = !column->wanted && !more;
        column->width = MAX(column->width, column->title ? strlen(column->title) : 0);
        if (column < last && available != SIZE_MAX)
            column->width = MIN(column->width, TERMINAL_COLUMN_MAX);
    }
    while (!table->begun && width_before_last(table) + MIN(last->width, LAST_COLUMN_PREFERRED) > available &&
           drop_a_column(table))
        continue;
    size_t used = width_before_last(table);
    last->width = MIN(last->width, available > used ? available - used : 0);
}

/* Padding is printed only when text follows it, so that no line ends in blanks. */
static void print_cell(const Table *table, size_t index, Style style, const char *text, size_t *owed) {
    const Column *column = &table->columns[index];
    AUTO_BUFFER Buffer fitted = {0};

    if (index == 0)
        *owed = table->indent;
    if (!column->hidden) {
        add_fitted(&fitted, text, column->width);
        size_t padding = column->width - text_width(buffer_text(&fitted));
        *owed += column->right_aligned ? TAKE(padding) : 0;
        if (fitted.size > 0)
            printf("%*s%s%s%s", (int)TAKE(*owed), "", style_on(style), fitted.data, style_off(style));
        *owed += padding + GAP;
    }
    if (index + 1 == table->column_count)
        putchar('\n');
}

void table_print(Table *table, bool more) {
    size_t index = 0, owed = 0;

    lay_out(table, more);
    for (size_t i = 0; i < table->column_count && table->columns[0].title && !table->begun; i++)
        print_cell(table, i, STYLE_BOLD, table->columns[i].title, &owed);
    table->begun = true;
    FOR_EACH_WORD(cell, &table->cells) {
        print_cell(table, index, (Style)(cell[0] - '0'), cell + 1, &owed);
        index = index + 1 < table->column_count ? index + 1 : 0;
    }
    words_free(&table->cells);
}
