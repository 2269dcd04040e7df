/* Fuzzes map's templates. The input is a line of flags, a separator, an item and the words. After the first
 * flag may come the text for -I. The first word is also the output file. A script may depend on its item only
 * through which parts of the item are equal. */
#include "template/template.h"

#include "fuzz.h"
#include "redis/entry.h"
#include "template/columns.h"
#include "template/output.h"

#define CANARY "\001canary\002"

static void expand(Template template, const char *item) {
    AUTO_FREE char *problem = template_check_item(template, item);
    AUTO_WORDS Words words = {};
    int index = 0;

    if (problem)
        return;
    template_expand(&words, template, item);
    free(template_describe(template, item));
    FOR_EACH_WORD(word, &words)
        REQUIRE(!template.shell || index++ != 2 || !strstr(word, CANARY));

    AUTO_FREE char *path = output_path(template, item, 1);
    output_is_emptied(template, item, 1);
    REQUIRE(path[0] != '/' || template.output[0] == '/');
    REQUIRE(!strstr(path, "/../") || strstr(template.output, "/../"));
}

static void read_back_as_cells(const char *text) {
    AUTO_BUFFER Buffer row = {};
    AUTO_WORDS Words cells = {};

    columns_add_cell(&row, text, ',');
    buffer_add_char(&row, ',');
    columns_add_cell(&row, text, ',');
    REQUIRE(!columns_have_stray_quote(row.data, "csv(,)") && columns_split(&cells, row.data, "csv(,)") == 2);
    FOR_EACH_WORD(cell, &cells)
        REQUIRE(streq(cell, text));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_WORDS Words input = {buffer_copy_of(data, size)};
    AUTO_WORDS Words words = {};
    const char *heads[3] = {"", "", ""};
    size_t count = 0;

    buffer_replace(&input.bytes, 0, '\n', '\0');
    FOR_EACH_WORD(word, &input)
        if (count < COUNT_OF(heads))
            heads[count++] = word;
        else
            words_add(&words, word);
    buffer_replace(&words.bytes, 0, '\001', '\n');

    Template template = {&words,
                         heads[0][0] == 's',
                         true,
                         heads[1][0] ? heads[1] : nullptr,
                         .replace = heads[0][0] && heads[0][1] ? heads[0] + 1 : nullptr,
                         .output = words_first(&words)};
    AUTO_FREE char *problem = template_check(template);
    AUTO_FREE char *item = xasprintf("%s" CANARY, heads[2]);
    read_back_as_cells(words_first(&words));
    if (!problem)
        expand(template, item);
    if (!problem && !entry_check_command(&words))
        free(entry_check_argument(&words, slice_of_text(item)));
    return 0;
}
