/* The value of --payload. */
#pragma once

#include <jansson.h>

/* Returns it as a verbatim value, or ends the program if it is not JSON. "-" stands for standard input. */
json_t *read_payload(const char *argument);
