/* The name of a job's --output file. {id} is the job's id, and in a map the placeholders work too. */
#pragma once

#include "template/template.h"

#define ID_PLACEHOLDER "{id}"

/* Whether the name holds any placeholder besides {id}. */
bool output_has_placeholders(Template template);

/* Returns NULL, or why the item cannot be used, for the caller to free. */
char *output_check_item(Template template, const char *item);

/* Returns NULL if the template has no output file. */
char *output_path(Template template, const char *item, int64_t id);

/* Whether the attempt begins by emptying the file. It never does if a job of the same map with another item
 * may have that file too. A file that is named after a map's item is a result, of which one run's is wanted;
 * others are logs. */
bool output_is_emptied(Template template, const char *item, int64_t attempt);
