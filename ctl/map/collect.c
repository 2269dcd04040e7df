#include "map/collect.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    FAILURES_SHOWN_MAX = 10,
    RESULTS_AT_ONCE = 256 * KIB,
};

/* What an outcome is held without, when much is held. */
static const char *const bulky_members[] = {"stdout", "stderr", "item", "payload"};

/* An outcome that came before its turn, as text, which takes a tenth of the space. */
typedef struct Held {
    TreeNode by_position;
    int64_t position, sequence;
    char text[];
} Held;

static int compare_positions(const TreeNode *a, const TreeNode *b) {
    return COMPARE(OWNER(a, Held, by_position)->position, OWNER(b, Held, by_position)->position);
}

static Slice results_of(const json_t *outcome) {
    return verbatim_text(json_object_get(outcome, "results"));
}

/* How many jobs it stands for. */
static int64_t count_of(const json_t *outcome) {
    Slice results = results_of(outcome);
    int64_t count = 0;

    while (results.size > 0 && slice_take_lines(&results, 1).size > 0)
        count++;
    return MAX(MAX(count, integer_of(outcome, "results_left_out")), 1);
}

void collector_flush(Collector *self) {
    if (self->results.size == 0)
        return;
    progress_erase(&self->progress);
    print_bytes(&self->printer, slice_of(&self->results));
    buffer_resize(&self->results, 0);
}

/* `offset` counts the outcome's jobs before these. */
static void add_results(Collector *self, const json_t *outcome, int64_t offset, Slice lines) {
    if (!self->map->options->json)
        buffer_add(&self->results, lines.data, lines.size);
    else
        for (Slice line; (line = slice_take_lines(&lines, 1)).size > 0; offset++)
            buffer_printf(&self->results,
                          "{\"id\":%" PRId64 ",\"position\":%" PRId64
                          ",\"state\":\"succeeded\",\"result\":%.*s}\n",
                          integer_of(outcome, "id") + offset, integer_of(outcome, "position") + offset,
                          (int)line.size - 1, line.data);
    if (self->results.size > RESULTS_AT_ONCE)
        collector_flush(self);
}

static void fetch_results(Collector *self, const json_t *outcome) {
    Client *client = &self->printer.client;
    int64_t first = integer_of(outcome, "id"), last = first + count_of(outcome) - 1;

    client->continues = false;
    for (int64_t next = first; next <= last;) {
        if (!client->continues)
            client_send(client, "List", json_pack("{s[[II]]}", "ids", (json_int_t)next, (json_int_t)last),
                        true, NULL);

        json_auto_t *page = client_receive_or_reconnect(client);
        const json_t *job = NULL;
        size_t index = 0;
        client->continues &= page != NULL;
        json_array_foreach(json_object_get(page, "jobs"), index, job) {
            AUTO_FREE char *line = xasprintf("%s\n", verbatim_text(json_object_get(job, "result")).data);
            add_results(self, outcome, next++ - first, slice_of_text(line));
        }
    }
}

static void fetch_bulk(Collector *self, json_t *outcome) {
    json_auto_t *page = client_call_across_restarts(
        &self->printer.client, "List",
        json_pack("{s[O] sb}", "ids", json_object_get(outcome, "id"), "output", true));
    const json_t *job = json_array_get(json_object_get(page, "jobs"), 0);

    for (size_t i = 0; i < COUNT_OF(bulky_members); i++)
        if (json_object_del(outcome, bulky_members[i]) == 0)
            json_object_set(outcome, bulky_members[i], json_object_get(job, bulky_members[i]));
}

static void print(Collector *self, const json_t *outcome) {
    self->next_position = integer_of(outcome, "position") + count_of(outcome);
    if (results_of(outcome).data) {
        add_results(self, outcome, 0, results_of(outcome));
        return;
    }
    if (integer_of(outcome, "results_left_out")) {
        fetch_results(self, outcome);
        return;
    }
    collector_flush(self);
    if (self->map->options->json || job_has_output(outcome) || integer_of(outcome, "output_lost"))
        progress_erase(&self->progress);
    if (self->map->options->json) {
        print_json_line(&self->printer, outcome);
        note_loss(&self->printer, outcome);
    } else {
        print_output(&self->printer, outcome);
    }
}

/* A copy, which says what it leaves out. */
static json_t *lightened(json_t *whole) {
    json_t *outcome = json_copy(whole);

    if (results_of(outcome).data) {
        json_object_set_new(outcome, "results_left_out", json_integer(count_of(outcome)));
        json_object_del(outcome, "results");
    }
    for (size_t i = 0; i < COUNT_OF(bulky_members); i++)
        if (json_object_get(outcome, bulky_members[i])) {
            json_object_set_new(outcome, bulky_members[i], json_null());
            json_object_set_new(outcome, "bulk_left_out", json_true());
        }
    return outcome;
}

static void hold(Collector *self, json_t *outcome, int64_t sequence) {
    AUTO_BUFFER Buffer text = {0};
    bool is_full = self->can_fetch_again && self->held_size > HELD_OUTPUT_MAX;
    json_auto_t *kept = is_full ? lightened(outcome) : json_incref(outcome);

    add_json(&text, kept);

    Held *held = xcalloc(1, sizeof(Held) + text.size + 1);
    held->position = integer_of(outcome, "position");
    held->sequence = sequence;
    memcpy(held->text, text.data, text.size);
    self->held_size += text.size;
    tree_insert(&self->held, &held->by_position);
}

static void print_held(Collector *self, bool past_gaps) {
    for (Held *held; (held = OWNER_OR_NULL(tree_first(&self->held), Held, by_position)) &&
                     (past_gaps || held->position == self->next_position);
         free(held)) {
        json_auto_t *outcome = load_trusted_json(slice_of_text(held->text));
        if (json_object_del(outcome, "bulk_left_out") == 0)
            fetch_bulk(self, outcome);
        print(self, outcome);
        self->held_size -= strlen(held->text);
        tree_remove(&self->held, &held->by_position);
    }
}

static void accept_singly(Collector *self, const json_t *outcome, int64_t sequence) {
    Slice results = results_of(outcome);

    for (json_int_t offset = 0; results.size > 0; offset++) {
        json_auto_t *one = json_pack("{sI sI ss so}", "id", integer_of(outcome, "id") + offset, "position",
                                     integer_of(outcome, "position") + offset, "state", "succeeded",
                                     "results", verbatim_list_new(slice_take_lines(&results, 1)));
        collector_accept(self, one, sequence);
    }
}

/* A job that is retried by hand ends a second time, and its first outcome stands. */
void collector_accept(Collector *self, json_t *outcome, int64_t sequence) {
    Map *map = self->map;
    int64_t position = integer_of(outcome, "position"), count = count_of(outcome);
    IdRange positions = {position + 1, position + count};

    if (idset_overlaps(&self->seen, positions)) {
        if (count > 1)
            accept_singly(self, outcome, sequence);
        return;
    }
    idset_add_range(&self->seen, positions);
    map->ended += count;
    if (!job_is(outcome, "succeeded") && map->unsuccessful++ < FAILURES_SHOWN_MAX &&
        !(map->options->halt && job_is(outcome, "cancelled")))
        json_array_append(map->first_failures, outcome);
    if (map->options->keep_order && position != self->next_position) {
        hold(self, outcome, sequence);
        return;
    }
    print(self, outcome);
    print_held(self, false);
}

int64_t collector_needs_from(const Collector *self, int64_t latest) {
    for (const TreeNode *node = tree_first(&self->held); node; node = tree_after(&self->held, node))
        latest = MIN(latest, OWNER(node, Held, by_position)->sequence);
    return latest;
}

void collector_show_progress(Collector *self) {
    Progress *progress = &self->progress;
    const Map *map = self->map;
    int64_t submitted = map->submitted;

    progress->label = map->label;
    progress->ended = map->ended;
    progress->failed = map->unsuccessful;
    progress->total = MAX(progress->total, submitted);
    /* The bar would overwrite a line that a job left unfinished. */
    if (!self->printer.mid_line || !isatty(STDOUT_FILENO))
        progress_draw(progress);
}

Collector collector_new(Map *map) {
    const char *terminal = getenv("TERM");

    return (Collector){
        .map = map,
        .printer.client = {map->options, .patient = true},
        .progress = {.enabled = isatty(STDERR_FILENO) && !isatty(STDIN_FILENO) && !stdout_has_reader() &&
                                !(terminal && streq(terminal, "dumb")),
                     .began = monotonic_now()},
        .held.compare = compare_positions,
    };
}

/* There are gaps only where jobs were deleted before they could be printed. */
void collector_finish(Collector *self) {
    Map *map = self->map;

    print_held(self, !map->collect_failure.exit_code);
    collector_flush(self);
    progress_erase(&self->progress);
    idset_free(&self->seen);
    buffer_free(&self->results);
    client_close(&self->printer.client);
    map->write_error = self->printer.write_error;
    map->output_incomplete = self->printer.incomplete;
}
