/* The table of programs that run an argument as code, with the advice for each. */
#include "template/interpreters.h"

#include "base/text.h"

static const Interpreter interpreters[] = {
    {"sh bash dash zsh ksh ash", "sh -c 'echo \"$1\"' sh ", ""},
    {"awk gawk mawk nawk", "item=", " awk 'BEGIN { print ENVIRON[\"item\"] }'"},
    {"python pypy", "python3 -c 'import sys; print(sys.argv[1])' ", ""},
    {"jq", "jq -rn --arg item ", " '$item'"},
    {"perl ruby node php lua Rscript julia fish pwsh sed sqlite psql mysql duckdb gnuplot"},
    {"ssh", "printf '%s\\n' ", " | ssh HOST 'IFS= read -r item; echo \"$item\"'",
     .takes_every_argument = true},
    {"eval trap su runuser watch at batch tmux screen", .takes_every_argument = true},
    /* A nested wpctl joins all its words into a script. It also accepts abbreviations of the option. */
    {"--shell --shel --she --sh", .takes_every_argument = true},
    {"find fd fdfind xargs parallel", .takes_every_argument = true, .has_own_braces = true},
};

static const Interpreter unknown_interpreter = {""};

const Interpreter *interpreter_named(Slice word) {
    const char *slash = memrchr(word.data, '/', word.size), *start = slash ? slash + 1 : word.data;
    Slice name = {start, word.size - (size_t)(start - word.data)};

    /* Strip a version, as in python3.11. */
    while (name.size > 0 && strchr("0123456789.", name.data[name.size - 1]))
        name.size--;
    for (size_t i = 0; i < COUNT_OF(interpreters); i++)
        if (is_among(name, interpreters[i].names))
            return &interpreters[i];
    return nullptr;
}

const Interpreter *interpreter_of_argument(const Interpreter *named, Slice previous_word, bool is_alone) {
    if (previous_word.size == 0)
        return named && (named->takes_every_argument || !is_alone) ? named : nullptr;

    bool follows_code_option = is_among(previous_word, "-c -e --command --eval --execute --expression");
    if (!named)
        return follows_code_option && !is_alone ? &unknown_interpreter : nullptr;

    /* In `python3 train.py "{}"` the code is elsewhere. */
    bool follows_short_option = previous_word.data[0] == '-' && previous_word.data[1] != '-';
    bool may_be_code = follows_code_option || follows_short_option || interpreter_named(previous_word);
    return named->takes_every_argument || !is_alone || may_be_code ? named : nullptr;
}

char *interpreter_advice(const Interpreter *interpreter, const char *placeholder) {
    static const char keep_apart[] = "keep it out of text that another program runs as code";

    if (interpreter->has_own_braces)
        return xasprintf("%s, and write the braces that are meant for find or xargs as: {\"\"}", keep_apart);
    if (!interpreter->before_item)
        return xasprintf("%s, and pass it in an argument or a variable of its own", keep_apart);
    return xasprintf("%s, and pass it separately, as in: %s%s%s", keep_apart, interpreter->before_item,
                     placeholder, interpreter->after_item);
}
