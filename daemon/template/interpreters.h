/* Programs that run an argument as code, or that give {} a meaning of their own.
 *
 * The usual advice for a placeholder inside quotes is to close the quotes around it. For `sh -c 'rm {}'` that
 * would make the item part of a script, so these programs get other advice. Nothing here decides whether a
 * script is accepted. */
#pragma once

#include "base/buffer.h"

typedef struct Interpreter {
    const char *names;                    /* separated by spaces */
    const char *before_item, *after_item; /* an example of passing it an item safely, or NULL */
    bool takes_every_argument;            /* every argument may be run as code */
    bool has_own_braces;
} Interpreter;

/* Returns the interpreter that this word of a script names, or NULL. */
const Interpreter *interpreter_named(Slice word);

/* Returns the program that might run a quoted argument as code, or NULL. `named` is the last interpreter
 * that the script named before the argument, if any. `is_alone` says that the argument is a placeholder
 * and nothing else. */
const Interpreter *interpreter_of_argument(const Interpreter *named, Slice previous_word, bool is_alone);

/* Returns advice on how to pass the item safely, for the caller to free. */
char *interpreter_advice(const Interpreter *interpreter, const char *placeholder);
