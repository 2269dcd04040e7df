/* Checks -n and -X, and passes them on. */
#include "map/bundling.h"

#include "base/text.h"
#include "base/units.h"
#include "template/bundle.h"

int64_t items_per_job(const Options *options) {
    int64_t count = 1;

    if (options->max_args && parse_integer(options->max_args, 1, ITEMS_PER_JOB_MAX, &count) < 0)
        usage_error("-n takes a whole number from 1 to %d, not %s", ITEMS_PER_JOB_MAX, options->max_args);
    return count;
}

void add_bundling(json_t *parameters, const Options *options) {
    if (!options->max_args && !options->spread)
        return;
    if (options->max_args && options->spread)
        usage_error("give either -n or -X, not both");
    if (options->word_count == 0)
        usage_error("%s needs a command; a handler gets one payload at a time, and starts no process for it",
                    options->spread ? "-X" : "-n");
    if (options->spread && options->tag)
        usage_error("with -X, a line of output belongs to no single item, so --tag cannot name one");
    if (options->spread)
        json_object_set_new(parameters, "spread", json_true());
    else
        json_object_set_new(parameters, "items_per_job", json_integer(items_per_job(options)));
}
