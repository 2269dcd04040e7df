/* Formats the line that gives a handler a job, and turns the handler's answer into an outcome. Results are
 * checked but not parsed. */
#include "exec/answer.h"

#include <inttypes.h>
#include <jansson.h>

#include "base/text.h"

enum {
    ERROR_SIZE_MAX = 4 * KIB,
    EXCERPT_SIZE_MAX = 40,
    UNKNOWN_NAMED_MAX = 4,
};

typedef struct Answer {
    Slice id, result, error, retry, ready;
    Slice unknown[UNKNOWN_NAMED_MAX]; /* the keys of the first other members */
    size_t unknown_count;
} Answer;

void job_line_add(Buffer *out, const Assignment *assignment) {
    buffer_add_text(out, "{\"id\":");
    buffer_add_number(out, assignment->id);
    buffer_add_text(out, ",\"attempt\":");
    buffer_add_number(out, assignment->attempt);
    buffer_add_text(out, ",\"payload\":");
    buffer_add_text(out, assignment->item);
    buffer_add_text(out, "}\n");
}

static Slice *member_named(Answer *answer, Slice key) {
    return slice_is(key, "\"id\"")       ? &answer->id
           : slice_is(key, "\"result\"") ? &answer->result
           : slice_is(key, "\"error\"")  ? &answer->error
           : slice_is(key, "\"retry\"")  ? &answer->retry
           : slice_is(key, "\"ready\"")  ? &answer->ready
                                         : NULL;
}

static bool scan_answer(Scanner *scanner, Answer *answer) {
    Slice key, value;

    scanner->problem = "expected an object";
    if (!scan_char(scanner, '{'))
        return false;
    do {
        if (!scan_key(scanner, &key) || !scan_value(scanner, &value))
            return false;
        Slice *member = member_named(answer, key);
        if (member)
            *member = value;
        else if (answer->unknown_count++ < UNKNOWN_NAMED_MAX)
            answer->unknown[answer->unknown_count - 1] = key;
    } while (scan_char(scanner, ','));
    scanner->problem = "expected a comma or a closing brace";
    return scan_char(scanner, '}') && scan_end(scanner);
}

/* strtoll() cannot run past the slice, because the rest of the line follows the number and ends it. */
static bool names_job(Slice id, JobId job) {
    char *end = NULL;

    return id.data && strtoll(id.data, &end, 10) == job && end == id.data + id.size;
}

/* Returns the text of a string, or the JSON of any other value. */
static char *describe_error(Slice error) {
    json_auto_t *string =
        error.data[0] == '"' ? json_loadb(error.data, error.size, JSON_DECODE_ANY, NULL) : NULL;
    Slice text = json_string_length(string) > 0 ? slice_of_text(json_string_value(string)) : error;

    if (slice_is(error, "false") || slice_is(error, "\"\""))
        return xasprintf("its handler gave the error %.*s; for success, error has to be null or absent",
                         (int)error.size, error.data);
    return without_middle(text, ERROR_SIZE_MAX);
}

static char *describe_unknown_members(const Answer *answer) {
    Buffer reason = {0};

    buffer_add_text(&reason, "its handler's answer has neither \"result\" nor \"error\", but ");
    for (size_t i = 0; i < MIN(answer->unknown_count, UNKNOWN_NAMED_MAX); i++) {
        Slice key = answer->unknown[i];
        size_t kept = utf8_cut(key, EXCERPT_SIZE_MAX);
        buffer_printf(&reason, "%s%.*s%s", i > 0 ? ", " : "", (int)kept, key.data,
                      kept < key.size ? "...\"" : "");
    }
    if (answer->unknown_count > UNKNOWN_NAMED_MAX)
        buffer_printf(&reason, " and %zu more", answer->unknown_count - UNKNOWN_NAMED_MAX);
    return buffer_release(&reason);
}

static void take_answer(const Answer *answer, Assignment *assignment) {
    Outcome *outcome = &assignment->outcome;
    Buffer *result = &outcome->results;
    bool has_error = answer->error.data && !slice_is(answer->error, "null");

    if (has_error || (answer->unknown_count > 0 && !answer->result.data && !answer->error.data)) {
        outcome->state = JOB_FAILED;
        assignment->refuses_retry = slice_is(answer->retry, "false");
        outcome->reason = has_error ? describe_error(answer->error) : describe_unknown_members(answer);
        return;
    }
    outcome->state = JOB_SUCCEEDED;
    buffer_reserve(result, answer->result.size + 1);
    add_on_one_line(result, answer->result.data ? answer->result : slice_of_text("null"));
    buffer_add_char(result, '\n');
}

char *ready_line_read(Slice line) {
    Scanner scanner = scanner_of(line);
    Answer answer = {0};

    if (!scan_answer(&scanner, &answer) || !slice_is(answer.ready, "false"))
        return NULL;
    return xasprintf("wrote %.*s", (int)utf8_cut(line, ERROR_SIZE_MAX / 8), line.data);
}

bool answer_is_for(Slice line, JobId job) {
    Scanner scanner = scanner_of(line);
    Answer answer = {0};

    return scan_answer(&scanner, &answer) && names_job(answer.id, job);
}

/* Takes ownership of `problem`. If the line is recognisably this job's answer, only the job fails and NULL
 * is returned. Otherwise `problem` is returned as a protocol error. */
static char *take_unreadable_answer(const Outline *line, Assignment *assignment, char *problem) {
    if (!assignment || !outline_is_answer_to(line, assignment->id))
        return problem;
    assignment->outcome.state = JOB_FAILED;
    assignment->outcome.reason = xasprintf("its handler %s", problem);
    free(problem);
    return NULL;
}

char *overlong_answer_read(const Outline *line, Assignment *assignment) {
    return take_unreadable_answer(line, assignment, xstrdup("wrote a line of more than 16 MiB"));
}

char *answer_read(Slice line, Assignment *assignment) {
    Scanner scanner = scanner_of(line);
    Answer answer = {0};

    if (!assignment)
        return xstrdup("wrote to descriptor 4 when no answer was due");
    if (!scan_answer(&scanner, &answer)) {
        Outline outline = {0};
        outline_add(&outline, line);
        return take_unreadable_answer(&outline, assignment,
                                      xasprintf("gave an answer that cannot be read: %s (at byte %td)",
                                                scanner.problem, scanner.at - line.data + 1));
    }
    if (!answer.id.data)
        return xstrdup("gave an answer without an id");
    if (!names_job(answer.id, assignment->id))
        return xasprintf("answered with the wrong id: %.*s, not %" PRId64,
                         (int)utf8_cut(answer.id, EXCERPT_SIZE_MAX), answer.id.data, assignment->id);
    take_answer(&answer, assignment);
    return NULL;
}
