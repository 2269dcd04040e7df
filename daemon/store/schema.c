/* The store's tables, written as the list of migrations that build them. */
#include "store/schema.h"

#include <inttypes.h>

constexpr int APPLICATION_ID = 0x77706421; /* "wpd!" */

/* A store's version is the number of these that it has been through. Add to the end; never edit one that
 * has been released. Times are microseconds since 1970, and states are the numbers of core/state.h.
 *
 * Every index costs one more page in each commit that touches it, so there are few. A batch knows the
 * range that its jobs' ids lie in, and selections scan that range. */
static const char *const migrations[] = {
    "CREATE TABLE environments ("
    "  id INTEGER PRIMARY KEY,"
    "  hash INTEGER NOT NULL,"
    "  variables BLOB NOT NULL);"
    "CREATE INDEX environments_by_hash ON environments (hash);"

    "CREATE TABLE batches ("
    "  id INTEGER PRIMARY KEY,"
    "  pool TEXT NOT NULL, label TEXT, kind INTEGER NOT NULL,"
    "  uid INTEGER NOT NULL, gid INTEGER NOT NULL,"
    "  input INTEGER NOT NULL, size INTEGER NOT NULL, first_job INTEGER, last_job INTEGER,"
    "  outcomes_after INTEGER NOT NULL," /* all outcomes of its jobs have a higher sequence number */
    "  environment INTEGER NOT NULL REFERENCES environments,"
    "  shell INTEGER NOT NULL, umask INTEGER NOT NULL,"
    "  groups BLOB NOT NULL, directory BLOB NOT NULL, words BLOB NOT NULL);"
    "CREATE INDEX batches_by_label ON batches (label) WHERE label IS NOT NULL;"
    "CREATE INDEX open_batches ON batches (id) WHERE input = 1;"

    "CREATE TABLE jobs ("
    "  id INTEGER PRIMARY KEY,"
    "  batch INTEGER NOT NULL REFERENCES batches, position INTEGER NOT NULL,"
    "  state INTEGER NOT NULL, priority INTEGER NOT NULL, attempts INTEGER NOT NULL,"
    "  submitted INTEGER NOT NULL, started INTEGER,"
    "  outcome INTEGER REFERENCES outcomes," /* NULL until it has ended */
    "  item BLOB);"
    "CREATE INDEX unfinished_jobs ON jobs (id) WHERE outcome IS NULL;"
    "CREATE INDEX interrupted_jobs ON jobs (id) WHERE state = 9;"

    /* A row for each attempt that has ended, and for each job that ended without one (attempt 0). Followers
     * read them in order, and can resume from a sequence number. */
    "CREATE TABLE outcomes ("
    "  sequence INTEGER PRIMARY KEY,"
    "  job INTEGER NOT NULL REFERENCES jobs, attempt INTEGER NOT NULL,"
    "  state INTEGER NOT NULL, started INTEGER, ended INTEGER NOT NULL,"
    "  exit_code INTEGER, signal INTEGER, reason TEXT,"
    "  cpu_time INTEGER NOT NULL, peak_memory INTEGER NOT NULL, output_lost INTEGER NOT NULL,"
    "  stdout_size INTEGER NOT NULL, stderr_size INTEGER NOT NULL,"
    "  stdout BLOB NOT NULL, stderr BLOB NOT NULL);" /* empty if the stream is a file */

    /* Changes made with wpctl. The offset applies only while wpd.conf still has these bounds. */
    "CREATE TABLE pools ("
    "  name TEXT PRIMARY KEY,"
    "  min_workers INTEGER NOT NULL, max_workers INTEGER NOT NULL, offset INTEGER NOT NULL) WITHOUT ROWID;",

    "ALTER TABLE pools ADD paused INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE batches ADD timeout INTEGER;"
    "ALTER TABLE batches ADD needs BLOB NOT NULL DEFAULT x'';",

    /* Bytes, for user_storage_max. */
    "CREATE TABLE users (uid INTEGER PRIMARY KEY, output INTEGER NOT NULL, commands INTEGER NOT NULL);"
    "INSERT INTO users SELECT b.uid, sum(o.stdout_size + o.stderr_size), 0"
    " FROM outcomes o JOIN jobs j ON j.id = o.job JOIN batches b ON b.id = j.batch GROUP BY b.uid;",

    /* A row of jobs or of outcomes now stands for `size` jobs, up to its id and position; see spans.h. Their
     * items are joined by NULs, and their results are lines of stdout. */
    "ALTER TABLE batches ADD payloads INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE jobs ADD size INTEGER NOT NULL DEFAULT 1;"
    "ALTER TABLE outcomes ADD size INTEGER NOT NULL DEFAULT 1;"
    "CREATE TABLE items (id INTEGER PRIMARY KEY, size INTEGER NOT NULL, words BLOB NOT NULL);"
    "INSERT INTO items SELECT id, 1, item FROM jobs WHERE item IS NOT NULL;"
    "ALTER TABLE jobs DROP item;",

    "ALTER TABLE batches ADD retries INTEGER;"
    "ALTER TABLE batches ADD halts INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE batches ADD has_dependencies INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE batches ADD colsep TEXT;"
    "ALTER TABLE batches ADD output BLOB;"
    "ALTER TABLE batches ADD key TEXT;"
    "ALTER TABLE batches ADD unique_name TEXT;"
    "ALTER TABLE batches ADD digest INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE batches ADD removed INTEGER NOT NULL DEFAULT 0;" /* of its jobs */
    "CREATE INDEX batches_by_key ON batches (uid, key) WHERE key IS NOT NULL;"
    "CREATE INDEX batches_by_name ON batches (uid, unique_name) WHERE unique_name IS NOT NULL;"
    "CREATE INDEX batches_by_environment ON batches (environment);"
    "CREATE INDEX empty_batches ON batches (id) WHERE removed = size AND input != 1 AND (kind = 2 OR removed > 0);"

    /* A job that waits is stored as queued. `previous` leads through the outcomes before its last. */
    "ALTER TABLE jobs ADD due INTEGER;"
    "ALTER TABLE jobs ADD previous INTEGER;"
    /* `attempts` at the last retry by hand. */
    "ALTER TABLE jobs ADD attempts_before INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE jobs ADD doomed INTEGER NOT NULL DEFAULT 0;" /* a StopRequest; see writes.h */
    "UPDATE jobs SET doomed = 1 WHERE outcome IS NULL AND state = 2"
    "  AND (SELECT payloads FROM batches WHERE id = batch);"
    "ALTER TABLE outcomes ADD previous INTEGER;"

    /* `broken` says that the job did not succeed, and has been deleted. */
    "CREATE TABLE dependencies ("
    "  batch INTEGER NOT NULL, job INTEGER NOT NULL, needs_success INTEGER NOT NULL, broken INTEGER NOT NULL,"
    "  PRIMARY KEY (batch, job)) WITHOUT ROWID;"
    "CREATE INDEX dependents ON dependencies (job);"

    /* The highest numbers in use at the last deletion, or reserved, so that none is given out twice. */
    "CREATE TABLE highest (job INTEGER NOT NULL, batch INTEGER NOT NULL, sequence INTEGER NOT NULL);"
    "INSERT INTO highest VALUES (0, 0, 0);",

    /* From here on the counts in `users` change with the rows that they count; see usage.h. Earlier versions
     * could leave them wrong, so they are counted anew. */
    "ALTER TABLE batches ADD bytes INTEGER NOT NULL DEFAULT 0;"
    "UPDATE batches SET bytes = 250 + length(words) + length(directory) + length(needs) + length(groups);"
    "ALTER TABLE environments ADD uid INTEGER NOT NULL DEFAULT 0;"
    "UPDATE environments SET uid = ifnull((SELECT uid FROM batches WHERE environment = environments.id), 0);"
    "DELETE FROM users;"
    "INSERT INTO users SELECT uid, sum(output), sum(commands) FROM ("
    "  SELECT uid, 0 AS output, bytes AS commands FROM batches"
    "  UNION ALL SELECT uid, 0, length(variables) FROM environments"
    "  UNION ALL SELECT uid, 0, j.size * iif(payloads, 4, 100) FROM jobs j CROSS JOIN batches b ON b.id = j.batch"
    "  UNION ALL SELECT uid, 0, length(i.words) + 1 FROM items i CROSS JOIN batches b"
    "    ON b.id = (SELECT batch FROM jobs WHERE id > i.id - i.size LIMIT 1)"
    "  UNION ALL SELECT uid, stdout_size + iif(payloads, 0, stderr_size),"
    "    iif(payloads AND reason != '', 100 + length(CAST(reason AS BLOB)) + stderr_size, 0)"
    "    FROM outcomes o CROSS JOIN batches b ON b.id = (SELECT batch FROM jobs WHERE id > o.job - o.size LIMIT 1)"
    ") GROUP BY uid;"

    /* Whether `digest` is of its payloads' values, and not of their text. */
    "ALTER TABLE batches ADD digests_values INTEGER NOT NULL DEFAULT 0;"

    /* The output files of deleted jobs, until they have been removed too. */
    "CREATE TABLE discarded_files (name TEXT NOT NULL);"

    /* See pins.h. `ids` is an array of ranges. */
    "CREATE TABLE pins ("
    "  id INTEGER PRIMARY KEY, pid INTEGER NOT NULL, process_start INTEGER NOT NULL,"
    "  is_maps INTEGER NOT NULL, batch INTEGER NOT NULL, label TEXT, ids BLOB NOT NULL);"

    /* See crashes.h. */
    "ALTER TABLE jobs ADD crashes INTEGER NOT NULL DEFAULT 0;"
    "CREATE TABLE daemon (crashes INTEGER NOT NULL);"
    "INSERT INTO daemon VALUES (0);",

    /* See copy.h. */
    ("ALTER TABLE daemon ADD copy INTEGER NOT NULL DEFAULT 0;"
     "ALTER TABLE daemon ADD copy_is_new INTEGER NOT NULL DEFAULT 0;"),

    ("ALTER TABLE batches ADD group_name TEXT;"
     "ALTER TABLE batches ADD nonce INTEGER NOT NULL DEFAULT 0;"
     "UPDATE batches SET nonce = random() WHERE payloads;"

     /* See rates.h. */
     "CREATE TABLE starts (pool TEXT NOT NULL, time INTEGER NOT NULL, count INTEGER NOT NULL, PRIMARY KEY (pool, time)) WITHOUT ROWID;"
     "ALTER TABLE pools ADD throttled_until INTEGER NOT NULL DEFAULT 0;"),

    /* See logs.h. `reach` is the size of the attempt's log up to the end of `text`. */
    ("CREATE TABLE logs (job INTEGER NOT NULL, attempt INTEGER NOT NULL, reach INTEGER NOT NULL, text BLOB NOT NULL);"
     "CREATE INDEX logs_by_job ON logs (job, attempt, reach);"
     "CREATE TABLE discarded_logs (first_job INTEGER PRIMARY KEY, last_job INTEGER NOT NULL, uid INTEGER NOT NULL);"

     /* See duplicates.h. */
     "ALTER TABLE batches ADD coalesce_name TEXT;"
     "ALTER TABLE batches ADD was_delivered INTEGER NOT NULL DEFAULT 0;"
     "CREATE INDEX coalescing_batches ON batches (uid, coalesce_name, pool) WHERE coalesce_name IS NOT NULL;"),

    /* See template/template.h. */
    ("ALTER TABLE batches ADD replace_text TEXT;"
     "ALTER TABLE batches ADD is_before_0_4 INTEGER NOT NULL DEFAULT 0;"
     "UPDATE batches SET is_before_0_4 = 1;"),

    /* See template/bundle.h. `size` counts a map's jobs, and `item_count` their items. */
    ("ALTER TABLE batches ADD bundled INTEGER NOT NULL DEFAULT 0;"
     "ALTER TABLE batches ADD item_count INTEGER NOT NULL DEFAULT 0;"
     "UPDATE batches SET item_count = size WHERE kind = 2;"),

    /* See labels.h. `broken` is the cause that has been deleted, or 0. */
    ("CREATE TABLE label_dependencies ("
     "  batch INTEGER NOT NULL, label TEXT NOT NULL, uid INTEGER NOT NULL, needs_success INTEGER NOT NULL,"
     "  broken INTEGER NOT NULL, PRIMARY KEY (batch, label)) WITHOUT ROWID;"
     "CREATE INDEX label_dependents ON label_dependencies (uid, label, batch);"
     "CREATE INDEX unsuccessful_jobs ON jobs (batch) WHERE state > 3;"

     "ALTER TABLE batches ADD max_running INTEGER NOT NULL DEFAULT 0;"),

    /* See edits.h. A column of `edits` that is NULL leaves that option as the batch has it. */
    ("CREATE TABLE edits (id INTEGER PRIMARY KEY AUTOINCREMENT, pool TEXT, needs BLOB, timeout INTEGER, retries INTEGER);"
     "ALTER TABLE jobs ADD edit INTEGER;"
     "CREATE INDEX edited_jobs ON jobs (edit) WHERE edit IS NOT NULL;"
     "ALTER TABLE jobs ADD paused INTEGER NOT NULL DEFAULT 0;"
     "ALTER TABLE jobs ADD due_is_fixed INTEGER NOT NULL DEFAULT 0;"

     /* See hooks.h. */
     "CREATE TABLE hooks ("
     "  batch INTEGER PRIMARY KEY, succeeded INTEGER NOT NULL, failed INTEGER NOT NULL, ended INTEGER NOT NULL,"
     "  last_state INTEGER NOT NULL, is_over INTEGER NOT NULL, owed INTEGER NOT NULL);"
     "CREATE INDEX owed_hooks ON hooks (batch) WHERE owed > 0;"
     "ALTER TABLE batches ADD on_end BLOB;"
     "ALTER TABLE batches ADD limits_of TEXT;"
     "ALTER TABLE batches ADD variables BLOB NOT NULL DEFAULT x'';"

     "ALTER TABLE outcomes ADD holds BLOB NOT NULL DEFAULT x'';"
     "CREATE INDEX failures ON outcomes (ended) WHERE state IN (4, 5);"),

    ("DROP INDEX owed_hooks;"
     "CREATE TABLE owed_hooks ("
     "  batch INTEGER NOT NULL, ended INTEGER NOT NULL, succeeded INTEGER NOT NULL, failed INTEGER NOT NULL,"
     "  input INTEGER NOT NULL, last_state INTEGER NOT NULL);"
     "CREATE INDEX owed_hooks_by_batch ON owed_hooks (batch);"
     "WITH RECURSIVE runs (batch, owed) AS ("
     "  SELECT batch, owed FROM hooks WHERE owed > 0 UNION ALL SELECT batch, owed - 1 FROM runs WHERE owed > 1)"
     " INSERT INTO owed_hooks SELECT batch, ended, succeeded, failed, input, last_state"
     " FROM runs JOIN hooks USING (batch) JOIN batches ON id = batch;"
     "ALTER TABLE hooks DROP owed;"),

    ("ALTER TABLE batches ADD uids BLOB NOT NULL DEFAULT x'';"
     "ALTER TABLE batches ADD attempts_elsewhere INTEGER NOT NULL DEFAULT 0;"
     "ALTER TABLE outcomes ADD refuses_retry INTEGER NOT NULL DEFAULT 0;"),
};

static_assert(INPUT_OPEN == 1 && BATCH_MAPPED == 2 && JOB_SUCCEEDED == 3 && JOB_FAILED == 4 &&
                  JOB_TIMED_OUT == 5 && JOB_INTERRUPTED == 9,
              "partial indexes name these by number");

/* In a larger store, damage is found when it is read. */
static void check_if_small(Database *db) {
    constexpr int64_t CHECKED_SIZE_MAX = 64 * MIB;

    if (db_integer(db, "PRAGMA page_count") * db_integer(db, "PRAGMA page_size") <= CHECKED_SIZE_MAX &&
        !db_integer(db, "SELECT quick_check = 'ok' FROM pragma_quick_check"))
        db_fail(db, SQLITE_CORRUPT, "it is damaged");
}

int64_t schema_prepare(Database *db) {
    const int64_t current = COUNT_OF(migrations);
    int64_t application = db_integer(db, "PRAGMA application_id");
    int64_t version = db_integer(db, "PRAGMA user_version");

    if (application != APPLICATION_ID && db_integer(db, "SELECT count(*) FROM sqlite_schema") > 0)
        db_fail(db, SQLITE_NOTADB, "it is another program's database");
    if (version > current)
        db_fail(db, SQLITE_ERROR,
                "it has format %" PRId64 ", and this wpd knows formats up to %" PRId64
                "; install a newer wpd",
                version, current);
    check_if_small(db);

    /* It has to be chosen before the first page is written; see shrink.c. */
    if (version == 0)
        db_execute_script(db, "PRAGMA auto_vacuum = INCREMENTAL");
    db_execute_script(db, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                          "PRAGMA journal_size_limit = 16777216; PRAGMA secure_delete = FAST");
    if (version == current)
        return version;
    db_execute_script(db, "BEGIN IMMEDIATE");
    for (int64_t step = MAX(version, 0); step < current; step++)
        db_execute_script(db, migrations[step]);
    AUTO_FREE char *stamp = xasprintf("PRAGMA application_id = %d; PRAGMA user_version = %" PRId64 "; COMMIT",
                                      APPLICATION_ID, current);
    db_execute_script(db, stamp);
    return version;
}
