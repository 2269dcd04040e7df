/* The value of --payload. */
#pragma once

#include <jansson.h>

/* Returns the payload as a verbatim JSON value, or ends the program if it is not JSON. "-" means standard
 * input. */
json_t *read_payload(const char *argument);
