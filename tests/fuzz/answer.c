/* Fuzzes the parser of a handler's lines. An accepted result must be JSON, and its line must have the outline
 * of an answer. */
#include "exec/answer.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_BUFFER Buffer line = buffer_copy_of(data, size);
    AUTO_BUFFER Buffer checked = {};
    Assignment assignment = {.id = 17};

    buffer_replace(&line, 0, '\n', ' ');
    free(ready_line_read(slice_of(&line), &(Features){}));

    Answer answer = answer_read(slice_of(&line));
    Outline outline = {};
    outline_add(&outline, slice_of(&line));
    free(answer_describe_stray(&answer, assignment.id));
    answer_apply(&answer, &assignment);
    if (answer.job && assignment.outcome.state == JOB_SUCCEEDED) {
        REQUIRE(!add_checked_json(&checked, slice_of(&assignment.outcome.results)));
        REQUIRE(answer.job != assignment.id || outline_job(&outline) == answer.job || outline.id_count > 1);
    }
    REQUIRE(assignment.retry_after >= 0 && assignment.retry_after <= RETRY_AFTER_MAX);
    free(answer.problem);
    outcome_free(&assignment.outcome);
    return 0;
}
