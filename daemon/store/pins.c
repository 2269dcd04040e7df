/* Reads and writes the table `pins`. A process is identified by its pid and its start time. */
#include "store/pins.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/process.h"
#include "store/database.h"
#include "store/recovery.h"

typedef struct PinWrite {
    StoreRequest request;
    StoredPin pin;
} PinWrite;

void stored_pin_free(StoredPin *pin) {
    free(pin->label);
    idset_free(&pin->jobs);
}

static void on_written(StoreRequest *request) {
    AUTO_FREE PinWrite *write = container_of(request, PinWrite, request);

    stored_pin_free(&write->pin);
}

static void write_pin(Store *store, StoredPin pin, StoreStep apply) {
    PinWrite *write = NEW(PinWrite);

    write->pin = pin;
    store_write(store, &write->request,
                (StoreRequest){.apply = apply, .done = on_written, .deferrable = true});
}

static void save_pin(Database *db, StoreRequest *request) {
    const StoredPin *pin = &container_of(request, PinWrite, request)->pin;
    Slice ranges = {pin->jobs.ranges ? (const char *)pin->jobs.ranges : "",
                    pin->jobs.range_count * sizeof(IdRange)};

    db_run(
        db,
        "REPLACE INTO pins (id, pid, process_start, is_maps, batch, label, ids) VALUES (?, ?, ?, ?, ?, ?, ?)",
        sql_integer(pin->id), sql_integer(pin->process), sql_integer(process_start_time(pin->process)),
        sql_integer(pin->is_maps), sql_integer(pin->batch), sql_text(pin->label), sql_slice(ranges));
}

void store_save_pin(Store *store, StoredPin pin) {
    write_pin(store, pin, save_pin);
}

static void delete_pin(Database *db, StoreRequest *request) {
    db_run(db, "DELETE FROM pins WHERE id = ?",
           sql_integer(container_of(request, PinWrite, request)->pin.id));
}

void store_delete_pin(Store *store, int64_t id) {
    write_pin(store, (StoredPin){id}, delete_pin);
}

/* After a reboot, an unrelated process could have the same pid and start time. The only effect would be
 * that jobs are kept longer. */
static int open_process(pid_t process, int64_t start_time) {
    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, process, 0);

    return start_time > 0 && process_start_time(process) == start_time ? take_fd(&pidfd) : -1;
}

void pins_recover(Database *db, Recovery *recovery) {
    AUTO_QUERY Query row =
        db_query(db, "SELECT id, pid, process_start, is_maps, batch, label, ids FROM pins");

    while (query_next(&row)) {
        RangeArray ranges = {};
        StoredPin pin = {row_integer(&row)};
        pin.process = (pid_t)row_integer(&row);
        int pidfd = open_process(pin.process, row_integer(&row));
        pin.is_maps = row_integer(&row);
        pin.batch = row_integer(&row);
        pin.label = xstrdup(row_text(&row));
        ARRAY_ADD_BYTES(&ranges, row_slice(&row));
        pin.jobs = idset_of_ranges(&ranges);
        recovery->found_pin(recovery, pin, pidfd);
    }
}
