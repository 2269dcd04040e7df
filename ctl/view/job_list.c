/* Orders the jobs of `top`, and scrolls them so that the cursor stays in view. */
#include "view/job_list.h"

#include <inttypes.h>

#include "view/job_table.h"
#include "view/jobs.h"
#include "view/screen.h"

static const char cursor[] = "> ";

typedef enum Section {
    SECTION_RUNNING,
    SECTION_QUEUED,
    SECTION_WAITING,
    SECTION_ENDED,
} Section;

static void gather_row(JobList *list, json_t *row) {
    AUTO_FREE char *key = xasprintf("%" PRId64, integer_of(row, "id"));

    json_object_set(list->gathered, key, row);
}

void job_list_gather(JobList *list, const json_t *page, const char *pool) {
    json_t *jobs = nullptr, *command = nullptr;
    size_t index = 0, offset = 0;

    if (!list->gathered)
        list->gathered = json_object();
    json_array_foreach(json_object_get(page, "jobs"), index, jobs) {
        if (pool && !streq(text_of(jobs, "pool"), pool))
            continue;
        json_array_foreach(json_object_get(jobs, "commands"), offset, command) {
            json_int_t id = integer_of(jobs, "id") + (json_int_t)offset;
            json_auto_t *row = json_copy(jobs);
            json_object_update_new(row, json_pack("{sI s[O]}", "id", id, "commands", command));
            gather_row(list, row);
        }
    }
}

static Section section_of(const json_t *job) {
    if (job_has_ended(job))
        return SECTION_ENDED;
    return job_is(job, "running")  ? SECTION_RUNNING
           : job_is(job, "queued") ? SECTION_QUEUED
                                   : SECTION_WAITING;
}

/* Within a section, the highest comes first. */
static int64_t rank_of(const json_t *job) {
    return job_has_ended(job)      ? time_of(job, "ended")
           : job_is(job, "queued") ? integer_of(job, "priority")
                                   : 0;
}

static int compare_rows(const void *left, const void *right) {
    const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;

    if (section_of(a) != section_of(b))
        return section_of(a) < section_of(b) ? -1 : 1;
    if (rank_of(a) != rank_of(b))
        return rank_of(a) > rank_of(b) ? -1 : 1;
    return (integer_of(a, "id") > integer_of(b, "id")) - (integer_of(a, "id") < integer_of(b, "id"));
}

static void drop_rows(JobList *list) {
    ARRAY_FOR_EACH(row, &list->rows)
        json_decref(*row);
    ARRAY_FREE(&list->rows);
}

void job_list_replace(JobList *list) {
    json_auto_t *gathered = TAKE(list->gathered);
    const char *key = nullptr;
    json_t *row = nullptr;
    json_auto_t *chosen = json_incref((json_t *)job_list_chosen(list));

    drop_rows(list);
    json_object_foreach(gathered, key, row)
        ARRAY_ADD(&list->rows, json_incref(row));
    /* The cursor may have moved since the jobs were asked for. */
    if (chosen && !job_list_chosen(list))
        ARRAY_ADD(&list->rows, json_incref(chosen));
    ARRAY_SORT(&list->rows, compare_rows);
}

/* Returns -1 if there is none. */
static int64_t chosen_row(const JobList *list) {
    ARRAY_FOR_EACH(row, &list->rows)
        if (integer_of(*row, "id") == list->chosen)
            return row - list->rows.items;
    return -1;
}

const json_t *job_list_chosen(const JobList *list) {
    int64_t row = chosen_row(list);

    return row < 0 ? nullptr : list->rows.items[row];
}

void job_list_move(JobList *list, int64_t steps) {
    int64_t row = MIN(MAX(chosen_row(list) + steps, 0), (int64_t)list->rows.count - 1);

    if (row >= 0)
        list->chosen = integer_of(list->rows.items[row], "id");
}

/* The mark shows the cursor where there is no colour. A cell's style ends all styles, so the row's is
 * renewed. */
static void add_chosen(Buffer *out, Slice line) {
    const char *on = style_on(STYLE_CHOSEN), *off = style_off(STYLE_CHOSEN);

    buffer_printf(out, "%s%s", on, cursor);
    for (size_t at = strlen(cursor); at + 1 < line.size; at++) {
        buffer_add_char(out, line.data[at]);
        if (*off && streq(out->data + out->size - strlen(off), off))
            buffer_add_text(out, on);
    }
    buffer_printf(out, "%s\n", off);
}

static void print_rows(const JobList *list) {
    AUTO_JOB_TABLE Table table = job_table_new();

    table.indent = strlen(cursor);
    ARRAY_FOR_EACH(row, &list->rows)
        job_table_add(&table, *row);
    if (list->rows.count > 0)
        table_print(&table, false);
    else
        print_line(STYLE_FAINT, "There are no jobs to show.");
}

void job_list_render(JobList *list, size_t height, Buffer *out) {
    AUTO_BUFFER Buffer table = {};
    int64_t chosen = chosen_row(list);

    capture_begin();
    print_rows(list);
    capture_end(&table);

    Slice rest = slice_of(&table), titles = slice_take_lines(&rest, 1);
    if (height > 1) {
        buffer_add(out, titles.data, titles.size);
        height--;
    }
    int64_t shown = (int64_t)MIN(height, list->rows.count);
    int64_t first = MIN((int64_t)list->first_shown, (int64_t)list->rows.count - shown);
    first = chosen < 0 ? 0 : MAX(MIN(first, chosen), chosen + 1 - shown);
    list->first_shown = (size_t)first;
    for (int64_t row = 0; row < first + shown; row++) {
        Slice line = slice_take_lines(&rest, 1);
        if (row >= first && row == chosen)
            add_chosen(out, line);
        else if (row >= first)
            buffer_add(out, line.data, line.size);
    }
}

void job_list_free(JobList *list) {
    drop_rows(list);
    json_decref(list->gathered);
}
