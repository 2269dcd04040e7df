/* The columns of an item, for map's --colsep.
 *
 * With the separators csv(,), csv(;) and csv(\t), a cell may be in double quotes, as spreadsheets write it.
 * Such a cell can hold separators and line breaks, and a quote in it is written twice. One scanner knows
 * these rules. It tells wpctl where a record ends and the daemon where a cell ends, so the two cannot
 * disagree. */
#pragma once

#include "base/buffer.h"
#include "base/words.h"

/* Returns NULL, or why this cannot separate columns. */
const char *colsep_check(const char *colsep);

/* Returns the csv(...) form of a comma, a semicolon or a tab, which is what wpctl sends for them. Any other
 * separator, or NULL, is returned as it is. */
const char *colsep_with_csv_quotes(const char *colsep);

/* Whether a quote in the item is never closed, or makes it unclear where a cell ends. */
bool columns_have_stray_quote(const char *item, const char *colsep);

/* Appends a word for each column, and returns how many. */
int columns_split(Words *words, const char *item, const char *colsep);

/* Appends `text` so that a csv(...) separator reads it back as one cell. */
void columns_add_cell(Buffer *row, const char *text, char separator);

typedef enum CellState {
    CELL_START,         /* nothing but blanks so far */
    CELL_PLAIN,         /* it began without a quote, so its quotes are text */
    CELL_IN_QUOTES,     /* after the opening quote */
    CELL_AFTER_QUOTE,   /* which closes the cell, unless another follows */
    CELL_AFTER_BLANKS,  /* that follow the closing quote */
    CELL_QUOTES_PAIRED, /* text follows the closing quote, as in `"Weird Al" Yankovic`, so its quotes are text
                         */
    CELL_QUOTES_UNPAIRED, /* the same, with an odd number of quotes so far */
} CellState;

typedef struct QuoteScan {
    char separator; /* 0 if cells are never quoted */
    CellState state;
    bool quotes_hold_boundary; /* this cell's quotes hold a separator or a line break */
    bool is_ambiguous;
} QuoteScan;

typedef enum Quoting {
    QUOTING_CLOSED,
    QUOTING_OPEN,      /* the text so far ends inside a quoted cell */
    QUOTING_AMBIGUOUS, /* a stray quote leaves it unclear where a cell ends */
} Quoting;

/* A record may be added in pieces of any size. */
QuoteScan quote_scan_new(const char *colsep);
void quote_scan_add(QuoteScan *scan, Slice text);

/* How the quotes stand if the record ends here. */
Quoting quote_scan_result(const QuoteScan *scan);

#define QUOTING_ADVICE "put such a cell in double quotes, and write each quote inside it twice"
