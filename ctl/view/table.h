/* Aligned columns. On a terminal they are made to fit: the last column is cut, and the least important
 * are left out. Elsewhere nothing is cut. */
#pragma once

#include "base/array.h"
#include "base/words.h"
#include "view/terminal.h"

typedef struct Column {
    const char *title;
    bool right_aligned;
    int expendable; /* on a narrow terminal, the highest is dropped first; 0 is never dropped */

    size_t width;
    bool wanted, hidden;
} Column;

typedef struct Cell {
    size_t text, size; /* its place in the table's `texts` */
    size_t width;
    Style style;
    Focus focus;
} Cell;

typedef struct Table {
    Column *columns;
    size_t column_count;
    size_t indent;

    Words texts;
    ARRAY_OF(Cell) cells; /* those that are not printed yet */
    bool begun;           /* some rows are printed, so the columns are settled */
} Table;

/* Adds the next cell, row by row. A column whose cells are all empty or faint is left out. */
void table_add(Table *table, Style style, const char *text);

/* Adds a cell that keeps its focus in view if it is cut. */
void table_add_focused(Table *table, const char *text, Focus focus);

/* Adds the next `count` cells as they are in the row above, which must not have been printed. */
void table_repeat(Table *table, size_t count);

/* Prints the rows so far. `more` says that others will follow. */
void table_print(Table *table, bool more);
