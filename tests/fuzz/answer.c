/* Fuzzes the parser of a handler's lines. An accepted result must be JSON, and its line must have the outline
 * of an answer. */
#include "exec/answer.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER Buffer line = buffer_copy_of(data, size);
    AUTO_BUFFER Buffer checked = {0};
    Assignment assignment = {.id = 17};

    buffer_replace(&line, 0, '\n', ' ');
    free(ready_line_read(slice_of(&line)));
    free(answer_read(slice_of(&line), NULL));
    answer_is_for(slice_of(&line), assignment.id);

    AUTO_FREE char *problem = answer_read(slice_of(&line), &assignment);
    Outline outline = {0};
    outline_add(&outline, slice_of(&line));
    if (!problem && assignment.outcome.state == JOB_SUCCEEDED) {
        REQUIRE(!add_checked_json(&checked, slice_of(&assignment.outcome.output[STREAM_OUT].bytes)));
        REQUIRE(outline_is_answer_to(&outline, assignment.id) || outline.id_count > 1);
    }
    outcome_free(&assignment.outcome);
    return 0;
}
