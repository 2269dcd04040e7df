/* Fuzzes map's templates. The input is a line of flags, a separator, an item and the words. A script may
 * depend on its item only through which parts of the item are equal. */
#include "template/template.h"

#include "fuzz.h"
#include "redis/entry.h"

#define CANARY "\001canary\002"

static void expand(Template template, const char *item) {
    AUTO_FREE char *problem = template_check_item(template, item);
    AUTO_WORDS Words words = {0};
    int index = 0;

    if (problem)
        return;
    template_expand(&words, template, item);
    free(template_describe(template, item));
    FOR_EACH_WORD(word, &words)
        REQUIRE(!template.shell || index++ != 2 || !strstr(word, CANARY));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_WORDS Words input = {buffer_copy_of(data, size)};
    AUTO_WORDS Words words = {0};
    const char *heads[3] = {"", "", ""};
    size_t count = 0;

    buffer_replace(&input.bytes, 0, '\n', '\0');
    FOR_EACH_WORD(word, &input)
        if (count < COUNT_OF(heads))
            heads[count++] = word;
        else
            words_add(&words, word);
    buffer_replace(&words.bytes, 0, '\001', '\n');

    Template template = {&words, heads[0][0] == 's', true, heads[1][0] ? heads[1] : NULL};
    AUTO_FREE char *problem = template_check(template);
    AUTO_FREE char *item = xasprintf("%s" CANARY, heads[2]);
    if (!problem)
        expand(template, item);
    if (!problem && !entry_check_command(&words))
        free(entry_check_argument(&words, slice_of_text(item)));
    return 0;
}
