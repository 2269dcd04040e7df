/* Aligned columns. On a terminal they are made to fit: the last column is cut, and the least important
 * are left out. Elsewhere nothing is cut. */
#pragma once

#include "base/words.h"
#include "view/terminal.h"

typedef struct Column {
    const char *title;
    bool right_aligned;
    int expendable; /* on a narrow terminal, the highest is dropped first; 0 is never dropped */

    size_t width;
    bool wanted, hidden;
} Column;

typedef struct Table {
    Column *columns;
    size_t column_count;
    size_t indent;

    Words cells; /* words, each after a byte for its style */
    size_t cell_count;
    bool begun; /* some rows are printed, so the columns are settled */
} Table;

/* Adds the next cell, row by row. A column whose cells are all empty or faint is left out. */
void table_add(Table *table, Style style, const char *text);

/* Prints the rows so far. `more` says that others will follow. */
void table_print(Table *table, bool more);
