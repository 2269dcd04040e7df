/* Makes a backup's directory, and copies the database, the output and the configuration into it. */
#include "store/backup_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "store/writer.h"

#define DATABASE "wpd.db"
#define UNFINISHED DATABASE UNFINISHED_SUFFIX

/* Each piece is flushed by itself, so that a commit on the same disk never waits behind much data. */
constexpr int64_t PIECE = 4 * MIB;

typedef struct Target {
    Backup *backup;
    int directory, output;
    bool made_directory, made_database, shares_disk;
} Target;

bool backup_fail(Backup *backup, BackupResult result, const char *format, ...) {
    Buffer problem = {};
    va_list arguments;

    if (backup->problem)
        return false;
    va_start(arguments, format);
    buffer_vprintf(&problem, format, arguments);
    va_end(arguments);
    backup->result = result;
    backup->problem = buffer_release(&problem);
    return false;
}

/* `r` is a negative errno, or else means success. */
static bool check(Target *target, int r, const char *name) {
    return r >= 0 || backup_fail(target->backup, BACKUP_FAILED, "%s: %s", name, strerrordesc_np(-r));
}

static int or_errno(int result) {
    return result < 0 ? -errno : result;
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_within(int directory, const struct stat *ancestor) {
    AUTO_BUFFER Buffer path = {};
    struct stat below = {}, here;

    for (buffer_add_text(&path, ".");
         fstatat(directory, path.data, &here, 0) == 0 && !is_same_file(&here, &below);
         buffer_add_text(&path, "/..")) {
        if (is_same_file(&here, ancestor))
            return true;
        below = here;
    }
    return false;
}

static int is_entry(const struct dirent *entry) {
    return !streq(entry->d_name, ".") && !streq(entry->d_name, "..");
}

static int list_directory(int directory, Words *names) {
    struct dirent **entries = nullptr;
    int count = or_errno(scandirat(directory, ".", &entries, is_entry, nullptr));

    for (int i = 0; i < count; i++) {
        words_add(names, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
    return count;
}

/* Returns NULL, or why the directory will not do. */
static const char *claim_directory(Target *target) {
    const char *path = target->backup->directory;
    AUTO_WORDS Words names = {};
    struct stat status, output;

    target->made_directory = mkdir(path, 0700) == 0;
    if (!target->made_directory && errno != EEXIST)
        return strerrordesc_np(errno);
    target->directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (target->directory < 0 || fstat(target->directory, &status) < 0 ||
        fstat(target->backup->output_directory, &output) < 0)
        return strerrordesc_np(errno);
    target->shares_disk = status.st_dev == output.st_dev;
    if (is_within(target->directory, &output))
        return "it is inside the store's output";
    int count = list_directory(target->directory, &names);
    if (count != 0)
        return count < 0 ? strerrordesc_np(-count) : "it is not empty; name a new directory";
    if (status.st_uid != geteuid())
        return "it does not belong to the daemon's user";
    return fchmod(target->directory, 0700) < 0 ? strerrordesc_np(errno) : nullptr;
}

/* On the store's own disk, a backup leaves as much free as the output of jobs does. */
static bool leaves_room(const Target *target, int64_t size) {
    DiskSpace disk;

    return !target->shares_disk || disk_space(target->directory, &disk) < 0 ||
           disk.available - size >= disk_left_free(disk.size);
}

/* Copies only what the file holds now, since a running job may go on printing for ever. */
static int copy_contents(Target *target, int from, int to) {
    struct stat status;

    if (fstat(from, &status) < 0)
        return -errno;
    if (!leaves_room(target, status.st_size))
        return -ENOSPC;

    /* Small output files are left to one flush of all at the end. */
    bool flushes = status.st_size > PIECE || from == target->backup->store->database_file;
    for (off_t offset = 0; offset < status.st_size;) {
        if (target->backup->abandoned)
            return -ECANCELED;
        ssize_t copied = sendfile(to, from, &offset, (size_t)MIN(status.st_size - offset, PIECE));
        if (copied == 0)
            return -ENODATA;
        if (copied < 0 || (flushes && fdatasync(to) < 0))
            return -errno;
        target->backup->bytes += copied;
    }
    return 0;
}

static int create_file(int directory, const char *name) {
    return or_errno(openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
}

static int copy_file(Target *target, int from_directory, const char *path, int to_directory,
                     const char *name) {
    AUTO_CLOSE int from = or_errno(openat(from_directory, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));

    if (from < 0)
        return from;
    AUTO_CLOSE int to = create_file(to_directory, name);
    /* ENOENT is to mean that there was nothing to copy, and not that the backup's directory has gone. */
    return to == -ENOENT ? -ESTALE : to < 0 ? to : copy_contents(target, from, to);
}

static bool copy_database(Target *target) {
    Backup *backup = target->backup;
    Checkpoints *checkpoints = &backup->store->checkpoints;
    AUTO_CLOSE int file = create_file(target->directory, UNFINISHED);

    target->made_database = file >= 0;
    if (!check(target, file, DATABASE) || !check(target, or_errno(fsync(target->directory)), DATABASE))
        return false;
    int r = copy_contents(target, backup->store->database_file, file);
    if (checkpoints->begun != backup->checkpoints)
        return backup_fail(backup, BACKUP_FAILED, "the store's own disk is too full");
    checkpoints->postponed = false;
    return check(target, r, DATABASE);
}

/* Each row is a job, an attempt, a stream, and whether the file has to exist. */
static const char OUTPUT_FILES[] =
    "WITH streams (stream) AS (VALUES (?1), (?2))"
    " SELECT id, attempts, stream, 0 FROM jobs INDEXED BY unfinished_jobs CROSS JOIN streams"
    "  WHERE outcome IS NULL AND state = ?3"
    " UNION ALL SELECT job, attempt, stream, 1 FROM outcomes CROSS JOIN streams"
    "  WHERE iif(stream = ?1, stdout_size > length(stdout), stderr_size > length(stderr))";

static bool copy_output(Target *target, Database *copy) {
    AUTO_QUERY Query row = db_query(copy, OUTPUT_FILES, sql_integer(STREAM_OUT), sql_integer(STREAM_ERR),
                                    sql_integer(JOB_RUNNING));

    if (!check(target, or_errno(mkdirat(target->directory, "output", 0700)), "output"))
        return false;
    target->output = or_errno(openat(target->directory, "output", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!check(target, target->output, "output"))
        return false;
    while (query_next(&row)) {
        JobId job = row_integer(&row);
        int attempt = (int)row_integer(&row);
        ShortText name = output_file_name(job, attempt, (Stream)row_integer(&row));
        int r = copy_file(target, target->backup->output_directory, name.text, target->output, name.text);
        if (r == -ENOENT)
            target->backup->missing += row_integer(&row);
        else if (!check(target, r, name.text))
            return false;
    }
    return true;
}

/* Declares the copied database a backup, and copies the files that it refers to. */
static bool complete_database(Target *target) {
    AUTO_FREE char *link = xasprintf("/proc/self/fd/%d/" UNFINISHED, target->directory);
    AUTO_FREE char *path = realpath(link, nullptr);
    CLEANUP(db_close) Database copy = {};

    if (!path)
        return check(target, -errno, DATABASE);
    db_open(&copy, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOFOLLOW);
    db_execute_script(&copy, "PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY");
    copy_declare(&copy, COPY_BACKUP);
    if (!copy.error)
        db_checkpoint(&copy);
    target->backup->jobs = db_integer(&copy, "SELECT sum(size) FROM jobs");
    return copy_output(target, &copy) &&
           (!copy.error || backup_fail(target->backup, BACKUP_FAILED, DATABASE ": %s", copy.message));
}

static bool copy_config(Target *target) {
    int r = copy_file(target, AT_FDCWD, target->backup->config, target->directory, "wpd.conf");

    return r == -ENOENT || check(target, r, "wpd.conf");
}

/* Small files have not been flushed one by one, so this flushes the whole file system. */
static int publish(Target *target) {
    int directory = target->directory;
    AUTO_CLOSE int parent = openat(directory, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    /* Once the backup has been abandoned, the store may have removed files before they were copied. */
    if (target->backup->abandoned)
        return -ECANCELED;
    if ((target->made_directory && parent >= 0 && fsync(parent) < 0) || syncfs(directory) < 0 ||
        renameat(directory, UNFINISHED, directory, DATABASE) < 0)
        return -errno;
    int r = or_errno(fsync(directory));
    if (r < 0)
        renameat(directory, DATABASE, directory, UNFINISHED);
    return r;
}

static void remove_files(const Target *target) {
    static const char *const others[] = {"wpd.conf", UNFINISHED "-wal", UNFINISHED};
    AUTO_WORDS Words names = {};

    if (target->output >= 0)
        list_directory(target->output, &names);
    FOR_EACH_WORD(name, &names)
        unlinkat(target->output, name, 0);
    unlinkat(target->directory, "output", AT_REMOVEDIR);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        unlinkat(target->directory, others[i], 0);
}

void backup_copy_files(Backup *backup) {
    Target target = {backup, .directory = -1, .output = -1};
    const char *objection = claim_directory(&target);

    if (objection)
        backup_fail(backup, BACKUP_BAD_DIRECTORY, "%s", objection);
    else if (copy_database(&target) && complete_database(&target) && copy_config(&target))
        check(&target, publish(&target), DATABASE);
    if (backup->problem && target.made_database)
        remove_files(&target);
    if (backup->problem && target.made_directory)
        rmdir(backup->directory);
    close_fd(&target.output);
    close_fd(&target.directory);
}
