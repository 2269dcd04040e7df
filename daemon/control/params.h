/* Reading a call's parameters. A method reads all that it knows and then asks params_accept() once. An
 * absent or null parameter gives the fallback, and so does a bad one until then. */
#pragma once

#include "base/idset.h"
#include "base/words.h"
#include "control/call.h"

bool params_has(const Call *call, const char *name);
void params_require(Call *call, const char *name);
void params_complain(Call *call, const char *name, const char *format, ...) PRINTF_LIKE(3);

bool params_bool(Call *call, const char *name);
int64_t params_integer(Call *call, const char *name, int64_t min, int64_t max, int64_t fallback);
const char *params_text(Call *call, const char *name); /* it lasts as long as the call */
const json_t *params_array(Call *call, const char *name);

/* An array of ids, in which [first, last] stands for a range. */
IdSet params_ids(Call *call, const char *name);

/* The text of a verbatim value; see proto/message.h. It lasts as long as the call. */
Slice params_verbatim(Call *call, const char *name);

/* Bytes without a NUL. The first is for the caller to free; the second returns how many it added. */
char *params_bytes(Call *call, const char *name, const char *fallback);
int64_t params_words(Call *call, const char *name, Words *words);

/* Fails the call, and returns false, if a parameter was bad or is unknown. */
bool params_accept(Call *call);
