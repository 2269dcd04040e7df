/* Reads a call's parameters.
 *
 * A method reads every parameter that it knows, and then calls params_accept() once, so it needs no error
 * check after each read. A parameter that is absent or null reads as the fallback, or as empty. A bad
 * parameter reads as a placeholder, and makes params_accept() fail the call. */
#pragma once

#include "base/idset.h"
#include "base/words.h"
#include "control/call.h"

bool params_has(const Call *call, const char *name);
void params_require(Call *call, const char *name);

/* Records that a parameter is bad. Only the first complaint is reported to the client. */
void params_complain(Call *call, const char *name, const char *format, ...) PRINTF_LIKE(3);

bool params_bool(Call *call, const char *name);
int64_t params_integer(Call *call, const char *name, int64_t min, int64_t max, int64_t fallback);
const char *params_text(Call *call, const char *name); /* valid as long as the call's parameters */
const json_t *params_array(Call *call, const char *name);

/* Reads an array of job ids, in which an element [first, last] stands for a range. */
IdSet params_ids(Call *call, const char *name);

/* Returns the text of a verbatim value (see proto/message.h). It is valid as long as the call's
 * parameters. */
Slice params_verbatim(Call *call, const char *name);

/* These functions read byte strings (see proto/bytes.h), which must not hold a NUL. params_bytes() returns
 * one string, which the caller frees. params_words() appends an array of them to `words`, and returns how
 * many it added. */
char *params_bytes(Call *call, const char *name, const char *fallback);
int64_t params_words(Call *call, const char *name, Words *words);

/* Fails the call, and returns false, if a parameter was bad or is unknown. */
bool params_accept(Call *call);
