/* Splits an item at its separator, and reads quoted cells. */
#include "template/columns.h"

/* Stored jobs are split only when they start, so the meaning of a released value must never change. */
typedef enum QuoteRule {
    QUOTES_ARE_TEXT,
    QUOTES_EXACT, /* a cell is quoted only if a quote is its very first and last byte */
    QUOTES_CSV,   /* the rule that columns.h describes */
} QuoteRule;

/* The values of colsep that are more than plain text. GNU parallel takes a regular expression, so the common
 * ones are here. Releases before 0.3.0 refused "csv(...)", so none of their jobs has such a value. */
static const struct Separator {
    const char *written, *bytes;
    bool runs; /* any number of any of the bytes make one separator */
    QuoteRule quotes;
} separators[] = {
    {"\\t", "\t"},
    {"\\|", "|"},
    {"\\.", "."},
    {" +", " ", true},
    {"\\t+", "\t", true},
    {"\\s+", " \t", true},
    {",", ",", .quotes = QUOTES_EXACT},
    {";", ";", .quotes = QUOTES_EXACT},
    {"csv(,)", ",", .quotes = QUOTES_CSV},
    {"csv(;)", ";", .quotes = QUOTES_CSV},
    {"csv(\\t)", "\t", .quotes = QUOTES_CSV},
};

static struct Separator separator_for(const char *colsep) {
    for (size_t i = 0; i < COUNT_OF(separators); i++)
        if (streq(colsep, separators[i].written))
            return separators[i];
    return (struct Separator){.bytes = colsep};
}

const char *colsep_check(const char *colsep) {
    bool looks_like_a_pattern = strlen(colsep) > 1 && strpbrk(colsep, "\\[(+*?");

    return !*colsep || (looks_like_a_pattern && !separator_for(colsep).written)
               ? "--colsep takes plain text, \\t for a tab or \\s+ for any blanks, and no other pattern"
               : nullptr;
}

const char *colsep_with_csv_quotes(const char *colsep) {
    if (!colsep || separator_for(colsep).runs)
        return colsep;
    for (size_t i = 0; i < COUNT_OF(separators); i++)
        if (separators[i].quotes == QUOTES_CSV && streq(separators[i].bytes, separator_for(colsep).bytes))
            return separators[i].written;
    return colsep;
}

QuoteScan quote_scan_new(const char *colsep) {
    struct Separator separator = separator_for(colsep);

    return (QuoteScan){.separator = (char)(separator.quotes == QUOTES_CSV ? separator.bytes[0] : 0)};
}

static CellState state_after(CellState state, char c) {
    bool is_quote = c == '"', is_blank = c == ' ' || c == '\t' || c == '\r';

    switch (state) {
    case CELL_START:
        return is_quote ? CELL_IN_QUOTES : is_blank ? CELL_START : CELL_PLAIN;
    case CELL_IN_QUOTES:
        return is_quote ? CELL_AFTER_QUOTE : CELL_IN_QUOTES;
    case CELL_AFTER_QUOTE:
        return is_quote ? CELL_IN_QUOTES : is_blank ? CELL_AFTER_BLANKS : CELL_QUOTES_PAIRED;
    case CELL_AFTER_BLANKS:
        return is_quote ? CELL_QUOTES_UNPAIRED : is_blank ? CELL_AFTER_BLANKS : CELL_QUOTES_PAIRED;
    case CELL_QUOTES_PAIRED:
        return is_quote ? CELL_QUOTES_UNPAIRED : CELL_QUOTES_PAIRED;
    case CELL_QUOTES_UNPAIRED:
        return is_quote ? CELL_QUOTES_PAIRED : CELL_QUOTES_UNPAIRED;
    case CELL_PLAIN:
        break;
    }
    return CELL_PLAIN;
}

/* Whether the cell would end elsewhere if its quotes were read the other way: as quotes, or as text. */
static bool cell_is_ambiguous(const QuoteScan *scan) {
    return scan->state == CELL_QUOTES_UNPAIRED ||
           (scan->state == CELL_QUOTES_PAIRED && scan->quotes_hold_boundary);
}

/* Scans up to the separator that ends the cell, and returns how many bytes lie before that. */
static size_t scan_cell(QuoteScan *scan, Slice text) {
    size_t size = 0;

    for (; size < text.size; size++) {
        char c = text.data[size];
        if (scan->state == CELL_IN_QUOTES)
            scan->quotes_hold_boundary |= c == scan->separator || c == '\n';
        else if (c == scan->separator)
            break;
        scan->state = state_after(scan->state, c);
    }
    return size;
}

void quote_scan_add(QuoteScan *scan, Slice text) {
    for (size_t size; scan->separator && (size = scan_cell(scan, text)) < text.size;) {
        *scan = (QuoteScan){scan->separator, .is_ambiguous = scan->is_ambiguous || cell_is_ambiguous(scan)};
        text = (Slice){text.data + size + 1, text.size - size - 1};
    }
}

Quoting quote_scan_result(const QuoteScan *scan) {
    if (scan->is_ambiguous || cell_is_ambiguous(scan))
        return QUOTING_AMBIGUOUS;
    return scan->state == CELL_IN_QUOTES ? QUOTING_OPEN : QUOTING_CLOSED;
}

/* If `rest` begins with a quoted cell, appends its text and returns where it ends. Otherwise returns NULL. */
static const char *add_quoted_cell(Words *words, Slice rest, QuoteScan scan) {
    size_t size = scan.separator ? scan_cell(&scan, rest) : 0;

    if (scan.state != CELL_AFTER_QUOTE && scan.state != CELL_AFTER_BLANKS)
        return nullptr;

    const char *opening = memchr(rest.data, '"', size), *closing = memrchr(rest.data, '"', size);
    for (const char *at = opening + 1; at < closing; at += *at == '"' ? 2 : 1)
        buffer_add_char(&words->bytes, *at);
    return rest.data + size;
}

/* The same as add_quoted_cell(), for QUOTES_EXACT. */
static const char *add_exactly_quoted_cell(Words *words, const char *cell, char separator) {
    size_t start = words->bytes.size;

    for (const char *at = cell + 1; *cell == '"' && *at; at += *at == '"' ? 2 : 1) {
        if (*at == '"' && at[1] != '"') {
            if (!at[1] || at[1] == separator)
                return at + 1;
            break;
        }
        buffer_add_char(&words->bytes, *at);
    }
    buffer_resize(&words->bytes, start);
    return nullptr;
}

static bool ends_in_exact_quotes(const char *item, char separator) {
    bool is_open = false;

    for (const char *at = item; (at = strchr(at, '"')); at++)
        if (is_open && at[1] == '"')
            at++;
        else
            is_open = !is_open && (at == item || at[-1] == separator);
    return is_open;
}

bool columns_have_stray_quote(const char *item, const char *colsep) {
    struct Separator separator = separator_for(colsep);
    QuoteScan scan = quote_scan_new(colsep);

    if (separator.quotes == QUOTES_EXACT)
        return ends_in_exact_quotes(item, separator.bytes[0]);
    quote_scan_add(&scan, slice_of_text(item));
    return quote_scan_result(&scan) != QUOTING_CLOSED;
}

int columns_split(Words *words, const char *item, const char *colsep) {
    struct Separator separator = separator_for(colsep);
    QuoteScan scan = quote_scan_new(colsep);
    const char *at = item + (separator.runs ? strspn(item, separator.bytes) : 0), *item_end = at + strlen(at);

    for (int count = 1;; count++) {
        const char *end = separator.quotes == QUOTES_EXACT
                              ? add_exactly_quoted_cell(words, at, separator.bytes[0])
                              : add_quoted_cell(words, (Slice){at, (size_t)(item_end - at)}, scan);
        if (!end) {
            end = separator.runs ? strpbrk(at, separator.bytes) : strstr(at, separator.bytes);
            end = end ? end : item_end;
            buffer_add(&words->bytes, at, (size_t)(end - at));
        }
        buffer_add_char(&words->bytes, '\0');
        if (!*end)
            return count;
        at = end + (separator.runs ? strspn(end, separator.bytes) : strlen(separator.bytes));
        if (separator.runs && !*at)
            return count;
    }
}

void columns_add_cell(Buffer *row, const char *text, char separator) {
    bool needs_quotes = strchr(text, separator) || strpbrk(text, "\"\r\n");

    buffer_add(row, "\"", needs_quotes);
    for (const char *at = text; *at; at++)
        buffer_add(row, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    buffer_add(row, "\"", needs_quotes);
}
