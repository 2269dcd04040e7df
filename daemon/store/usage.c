/* Sums the changes in usage that requests make, and writes them to the table `users`. */
#include "store/usage.h"

#include "store/database.h"
#include "store/store.h"

int64_t job_rows_size(JobKind kind) {
    return kind == KIND_PAYLOAD ? 4 : 100;
}

Usage outcome_usage(uid_t owner, JobKind kind, int64_t reason_size, int64_t stdout_size,
                    int64_t stderr_size) {
    if (kind == KIND_COMMAND)
        return (Usage){owner, .output = stdout_size + stderr_size};
    return (Usage){owner, stdout_size,
                   reason_size > 0 ? job_rows_size(KIND_COMMAND) + reason_size + stderr_size : 0};
}

static void add_change(UsageArray *changes, Usage change) {
    ARRAY_FOR_EACH(sum, changes)
        if (sum->user == change.user) {
            sum->output += change.output;
            sum->commands += change.commands;
            return;
        }
    ARRAY_ADD(changes, change);
}

void usage_change(Database *db, Usage change) {
    if (change.output != 0 || change.commands != 0)
        add_change(&db->usage_changes, change);
}

void usage_write(Database *db, const List *requests) {
    UsageArray sums = {};

    LIST_FOR_EACH(StoreRequest, request, requests, node)
        ARRAY_FOR_EACH(change, &request->usage_changes)
            add_change(&sums, *change);
    ARRAY_FOR_EACH(sum, &sums)
        db_run(db,
               "INSERT INTO users (uid, output, commands) VALUES (?1, ?2, ?3)"
               " ON CONFLICT DO UPDATE SET output = output + ?2, commands = commands + ?3",
               sql_integer(sum->user), sql_integer(sum->output), sql_integer(sum->commands));
    ARRAY_FREE(&sums);
}
