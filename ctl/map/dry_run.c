/* `wpctl map --dry-run`: prints the commands or payloads without contacting the daemon. */
#include <sysexits.h>

#include "map/map.h"
#include "proto/bytes.h"
#include "view/jobs.h"

int map_dry_run(const Options *options) {
    CLEANUP(items_free) ItemReader reader = items_reader(options);
    AUTO_FREE char *problem = options->word_count > 0 ? template_check(items_template(&reader)) : NULL;

    if (options->json)
        usage_error("give either --dry-run or --json, not both");
    json_decref(job_parameters(options, true));
    if (problem)
        die(EX_USAGE, "%s", problem);
    Template template = items_template(&reader);
    for (bool more = true; more; items_drop(&reader)) {
        more = items_read(&reader);
        fputs(buffer_text(&reader.payloads), stdout);
        for (size_t i = 0; i < json_array_size(reader.arguments); i++) {
            AUTO_BUFFER Buffer item = {0};
            bytes_from_json(json_array_get(reader.arguments, i), &item);
            AUTO_FREE char *command = template_describe(template, buffer_text(&item));
            template.position++;
            puts(command);
        }
    }
    if (reader.fatal)
        die(EX_DATAERR, "%s", reader.fatal);
    return reader.refused > 0 ? EX_DATAERR : EXIT_SUCCESS;
}
