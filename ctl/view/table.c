/* Chooses the widths of a table's columns, and prints its rows. */
#include "view/table.h"

#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

constexpr int GAP = 2;
constexpr int LAST_COLUMN_PREFERRED = 24; /* other columns are dropped to give it this width */
constexpr int TERMINAL_COLUMN_MAX = 24;

static Cell make_cell(Table *table, Style style, const char *text) {
    Buffer *texts = &table->texts.bytes;
    Cell cell = {texts->size, .style = style};

    add_escaped(texts, text ? text : "");
    cell.size = texts->size - cell.text;
    buffer_add_char(texts, '\0');
    cell.width = text_width(texts->data + cell.text);
    return cell;
}

void table_add(Table *table, Style style, const char *text) {
    Column *column = &table->columns[table->cells.count % table->column_count];
    Cell cell = make_cell(table, style, text);

    ARRAY_ADD(&table->cells, cell);
    column->width = MAX(column->width, cell.width);
    column->wanted |= cell.width > 0 && style != STYLE_FAINT;
}

void table_add_focused(Table *table, const char *text, Focus focus) {
    table_add(table, STYLE_PLAIN, text);
    table->cells.items[table->cells.count - 1].focus = focus;
}

void table_repeat(Table *table, size_t count) {
    while (count-- > 0) {
        Cell above = table->cells.items[table->cells.count - table->column_count];
        ARRAY_ADD(&table->cells, above);
    }
}

static size_t width_before_last(const Table *table) {
    size_t width = table->indent;

    for (size_t i = 0; i + 1 < table->column_count; i++)
        width += table->columns[i].hidden ? 0 : table->columns[i].width + GAP;
    return width;
}

static bool drop_a_column(Table *table) {
    Column *least = nullptr;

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

static void add_blanks(Buffer *out, size_t count) {
    memset(buffer_reserve(out, count), ' ', count);
    buffer_resize(out, out->size + count);
}

/* Padding is added only when text follows it, so that no line ends in blanks. */
static void render_cell(Buffer *out, const Column *column, const Cell *cell, const char *text, size_t *owed) {
    size_t padding = column->width - MIN(cell->width, column->width);

    *owed += column->right_aligned ? TAKE(padding) : 0;
    if (cell->size > 0 && column->width > 0) {
        add_blanks(out, TAKE(*owed));
        if (cell->style != STYLE_PLAIN)
            buffer_add_text(out, style_on(cell->style));

        size_t start = out->size;
        if (cell->width <= column->width) {
            buffer_add(out, text, cell->size);
        } else {
            add_focused(out, text, column->width, cell->focus);
            padding = column->width - text_width(out->data + start);
        }
        if (cell->style != STYLE_PLAIN)
            buffer_add_text(out, style_off(cell->style));
    }
    *owed += padding + GAP;
}

static void render_row(Buffer *out, const Table *table, const Cell *row) {
    size_t owed = table->indent;

    for (size_t i = 0; i < table->column_count; i++)
        if (!table->columns[i].hidden)
            render_cell(out, &table->columns[i], &row[i], table->texts.bytes.data + row[i].text, &owed);
    buffer_add_char(out, '\n');
}

void table_print(Table *table, bool more) {
    AUTO_BUFFER Buffer out = {};
    size_t count = table->cells.count;

    lay_out(table, more);
    if (table->columns[0].title && !table->begun) {
        for (size_t i = 0; i < table->column_count; i++) {
            Cell title = make_cell(table, STYLE_BOLD, table->columns[i].title);
            ARRAY_ADD(&table->cells, title);
        }
        render_row(&out, table, table->cells.items + count);
    }
    table->begun = true;
    for (size_t i = 0; i < count; i += table->column_count)
        render_row(&out, table, table->cells.items + i);
    fputs(buffer_text(&out), stdout);
    words_free(&table->texts);
    ARRAY_FREE(&table->cells);
}
