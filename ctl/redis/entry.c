/* Checks the payloads of stream entries, and converts them to arguments or JSON. */
#include "redis/entry.h"

#include "base/text.h"
#include "proto/varlink.h"
#include "template/placeholder.h"
#include "template/template.h"

const char *entry_check_command(const Words *words) {
    bool past_options = false;

    FOR_EACH_WORD(word, words) {
        const char *placeholder = placeholder_find(word, word, (PlaceholderSyntax){}).start;
        FOR_EACH_PLACEHOLDER(found, word, (PlaceholderSyntax){.has_number = true})
            if (found.is_number)
                return "{#} is not supported, as the entries of a stream have no numbers";
        if (placeholder && word == words->bytes.data)
            return "the first word cannot hold a placeholder, as the network would choose the program";
        if (!past_options && word[0] == '-' && placeholder &&
            !memchr(word, '=', (size_t)(placeholder - word)))
            return "a placeholder in an option has to follow its =, or the network would choose the option";
        past_options |= streq(word, "--");
    }
    return nullptr;
}

static bool makes_an_option(Template template, const char *item) {
    AUTO_WORDS Words expanded = {};
    const char *written = words_first(template.words), *end = written + template.words->bytes.size;

    template_expand(&expanded, template, item);
    FOR_EACH_WORD(word, &expanded) {
        if (streq(written, "--"))
            return false;
        if (word[0] == '-' && written[0] != '-')
            return true;
        written += written < end ? strlen(written) + 1 : 0;
    }
    return false;
}

char *entry_check_argument(const Words *words, Slice payload) {
    Template template = {words, .mapped = true};

    if (payload.size > WORD_SIZE_MAX)
        return xstrdup("its payload is longer than an argument can be (128 KiB)");
    if (memchr(payload.data, '\0', payload.size))
        return xstrdup("its payload holds a NUL, which an argument cannot");

    AUTO_FREE char *item = xasprintf("%.*s", (int)payload.size, payload.data);
    if (template_size(template, item) > COMMAND_SIZE_MAX)
        return xstrdup("its payload would make the command too long");
    return makes_an_option(template, item)
               ? xstrdup("it begins with a dash, and the machine's command has no -- before it")
               : nullptr;
}

char *entry_add_payload(Buffer *lines, Slice payload, bool is_text) {
    json_auto_t *string = is_text ? json_stringn(payload.data, payload.size) : nullptr;
    AUTO_BUFFER Buffer text = {};

    if (is_text && !string)
        return xstrdup("its text is not UTF-8, as a JSON string has to be");
    if (string)
        add_json(&text, string);

    AUTO_FREE char *problem = add_checked_json(lines, string ? slice_of(&text) : payload);
    if (problem)
        return xasprintf("its payload is refused as JSON: %s", problem);
    buffer_add_char(lines, '\n');
    return nullptr;
}
