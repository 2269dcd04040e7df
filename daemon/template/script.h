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

/* Cuts the script into pieces, and appends them. Each is either a word of the script that names the item, or
 * the text around such words. */
void script_cut_at_placeholders(Words *pieces, const char *script, PlaceholderSyntax syntax);
