/* Wraps the I/O methods of the database and its log. The write buffer is emptied before a read, flush,
 * truncation or size query. */
#include "store/vfs.h"

#include <sqlite3.h>

#include "base/buffer.h"

/* The size of SQLite's largest page. Its own methods need not accept larger writes. */
constexpr int WRITE_SIZE_MAX = 64 * KIB;

static const sqlite3_int64 LOG_GROWTH = 256 * KIB;

static sqlite3_vfs *plain_vfs;

typedef struct FileState {
    sqlite3_io_methods methods; /* the file points to these */
    const sqlite3_io_methods *plain;
    Buffer unwritten;
    sqlite3_int64 offset; /* of `unwritten` */
    bool is_log;
    sqlite3_int64 length; /* of the file, as far as this connection knows */
} FileState;

static FileState *state_of(const sqlite3_file *file) {
    return container_of(file->pMethods, FileState, methods);
}

static int write_out(sqlite3_file *file) {
    FileState *state = state_of(file);
    int size = (int)TAKE(state->unwritten.size);

    if (size == 0)
        return SQLITE_OK;
    state->length = MAX(state->length, state->offset + size);
    return state->plain->xWrite(file, state->unwritten.data, size, state->offset);
}

/* Extends the log with zeros, which SQLite does not take for frames. If the disk has no room for them,
 * nothing is lost. */
static void grow_log(sqlite3_file *file) {
    static const char zeros[WRITE_SIZE_MAX];
    FileState *state = state_of(file);
    sqlite3_int64 goal = state->length + LOG_GROWTH;

    while (state->length < goal &&
           state->plain->xWrite(file, zeros, sizeof zeros, state->length) == SQLITE_OK)
        state->length += (sqlite3_int64)sizeof zeros;
}

static int file_write(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset) {
    FileState *state = state_of(file);
    Buffer *unwritten = &state->unwritten;
    bool joins = offset == state->offset + (sqlite3_int64)unwritten->size &&
                 unwritten->size + (size_t)size <= WRITE_SIZE_MAX;

    int result = joins ? SQLITE_OK : write_out(file);
    if (result != SQLITE_OK)
        return result;
    state->offset = offset - (sqlite3_int64)unwritten->size;
    buffer_add(unwritten, data, (size_t)size);
    return SQLITE_OK;
}

static int file_read(sqlite3_file *file, void *data, int size, sqlite3_int64 offset) {
    int result = write_out(file);

    return result != SQLITE_OK ? result : state_of(file)->plain->xRead(file, data, size, offset);
}

static int file_truncate(sqlite3_file *file, sqlite3_int64 size) {
    int result = write_out(file);

    state_of(file)->length = size;
    return result != SQLITE_OK ? result : state_of(file)->plain->xTruncate(file, size);
}

static int file_sync(sqlite3_file *file, int flags) {
    FileState *state = state_of(file);
    sqlite3_int64 length = state->length;
    int result = write_out(file);

    if (result == SQLITE_OK && state->is_log && state->length > length)
        grow_log(file);
    return result != SQLITE_OK ? result : state->plain->xSync(file, flags);
}

static int file_size(sqlite3_file *file, sqlite3_int64 *size) {
    int result = write_out(file);

    return result != SQLITE_OK ? result : state_of(file)->plain->xFileSize(file, size);
}

/* What is still unwritten was never flushed, and so belongs to no commit. */
static int file_close(sqlite3_file *file) {
    AUTO_FREE FileState *state = state_of(file);

    buffer_free(&state->unwritten);
    file->pMethods = state->plain;
    return file->pMethods->xClose(file);
}

static int open_file(sqlite3_vfs *, const char *path, sqlite3_file *file, int flags, int *out_flags) {
    int result = plain_vfs->xOpen(plain_vfs, path, file, flags, out_flags);

    if (result != SQLITE_OK || !(flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)))
        return result;
    FileState *state = NEW(FileState);
    *state = (FileState){*file->pMethods, file->pMethods, .is_log = flags & SQLITE_OPEN_WAL};
    state->methods.xWrite = file_write;
    state->methods.xRead = file_read;
    state->methods.xTruncate = file_truncate;
    state->methods.xSync = file_sync;
    state->methods.xFileSize = file_size;
    state->methods.xClose = file_close;
    file->pMethods = &state->methods;
    return file_size(file, &state->length);
}

const char *vfs_register() {
    static sqlite3_vfs vfs;

    if (!plain_vfs) {
        /* It locks the file once for the whole process, not six times a commit. */
        plain_vfs = sqlite3_vfs_find("unix-excl");
        vfs = *plain_vfs;
        vfs.zName = "wpd";
        vfs.xOpen = open_file;
        sqlite3_vfs_register(&vfs, false);
    }
    return vfs.zName;
}
