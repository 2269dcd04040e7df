#include "store/usage.h"

#include "store/database.h"

Usage outcome_usage(uid_t owner, bool payload, int64_t reason_size, int64_t stdout_size,
                    int64_t stderr_size) {
    if (!payload)
        return (Usage){owner, .output = stdout_size + stderr_size};
    return (Usage){owner, stdout_size,
                   reason_size > 0 ? job_rows_size(false) + reason_size + stderr_size : 0};
}

static void add_change(Buffer *changes, Usage change) {
    FOR_EACH_IN_ARRAY(Usage, sum, changes)
        if (sum->user == change.user) {
            sum->output += change.output;
            sum->commands += change.commands;
            return;
        }
    buffer_add(changes, &change, sizeof change);
}

void usage_change(Database *db, Usage change) {
    if (change.output != 0 || change.commands != 0)
        add_change(&db->usage_changes, change);
}

void usage_write(Database *db, const List *requests) {
    AUTO_BUFFER Buffer sums = {0};

    LIST_FOR_EACH(StoreRequest, request, requests, node)
        FOR_EACH_IN_ARRAY(const Usage, change, &request->usage_changes)
            add_change(&sums, *change);
    FOR_EACH_IN_ARRAY(const Usage, sum, &sums)
        db_run(db,
               "INSERT INTO users (uid, output, commands) VALUES (?1, ?2, ?3)"
               " ON CONFLICT DO UPDATE SET output = output + ?2, commands = commands + ?3",
               sql_integer(sum->user), sql_integer(sum->output), sql_integer(sum->commands));
}
