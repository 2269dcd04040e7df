/* Checks where the placeholders of a shell script stand. Each becomes a quoted parameter, which is one
 * exact word only outside quotes, arithmetic and here-documents. */
#pragma once

#include "base/buffer.h"
#include "base/words.h"
#include "template/placeholder.h"

/* Returns NULL, or what is wrong and the right form, for the caller to free. `appended` says that the
 * script's author wrote no placeholder, and that one was put at the end. */
char *script_check(const char *script, PlaceholderSyntax syntax, bool appended);

/* Appends the script's words without their quotes, up to any here-document. Nothing is expanded, and some
 * of the words are empty. */
void script_split(Words *words, const char *script);
