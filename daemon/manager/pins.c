/* Counts the references to pins, stores them, and watches the processes of inherited ones. */
#include "manager/pins.h"

#include "base/fd.h"

Pin *pin_new(Pins *pins, pid_t process) {
    Pin *pin = NEW(Pin);

    *pin = (Pin){.pins = pins, .references = 1, .process = process};
    list_append(&pins->all, &pin->node);
    return pin;
}

void pin_unref(Pin **pin) {
    Pin *unused = TAKE(*pin);

    if (!unused || --unused->references > 0)
        return;
    if (unused->stored_id && !unused->pins->daemon_is_exiting)
        store_delete_pin(unused->pins->store, unused->stored_id);
    list_remove(&unused->pins->all, &unused->node);
    idset_free(&unused->jobs);
    free(unused->label);
    free(unused);
}

static void end_inheritance(Pin *pin) {
    if (!pin->process_exit)
        return;
    pin->process_exit = sd_event_source_disable_unref(pin->process_exit);
    pin_unref(&pin);
}

Pin *pin_of_map(Pins *pins, pid_t process, BatchId batch) {
    LIST_FOR_EACH(Pin, pin, &pins->all, node)
        if (pin->is_maps && pin->process == process && pin->batch.batch == batch) {
            if (pin->process_exit)
                pin->process_exit = sd_event_source_disable_unref(pin->process_exit);
            else
                pin->references++;
            return pin;
        }

    Pin *pin = pin_new(pins, process);
    pin->is_maps = true;
    pin->batch.batch = batch;
    return pin;
}

void pin_store(Pin *pin) {
    Pins *pins = pin->pins;

    if (!pin->stored_id)
        pin->stored_id = ++pins->last_stored_id;
    store_save_pin(pins->store, (StoredPin){pin->stored_id, pin->process, pin->is_maps, pin->batch.batch,
                                            xstrdup(pin->label), idset_copy(&pin->jobs)});

    /* The process has come back, and has said anew what it needs. */
    LIST_FOR_EACH(Pin, earlier, &pins->all, node)
        if (earlier->process == pin->process && !earlier->is_maps)
            end_inheritance(earlier);
}

static int on_process_exit(sd_event_source *, int, uint32_t, void *data) {
    end_inheritance(data);
    return 0;
}

void pins_inherit(Pins *pins, StoredPin stored, int pidfd) {
    Pin *pin = pin_new(pins, stored.process);

    pin->is_maps = stored.is_maps;
    pin->jobs = stored.jobs;
    pin->batch.batch = stored.batch;
    pin->label = stored.label;
    pin->stored_id = stored.id;
    pins->last_stored_id = MAX(pins->last_stored_id, stored.id);
    if (pidfd >= 0 &&
        sd_event_add_io(pins->event, &pin->process_exit, pidfd, EPOLLIN, on_process_exit, pin) >= 0) {
        sd_event_source_set_io_fd_own(pin->process_exit, true);
        return;
    }
    close_fd(&pidfd);
    pin_unref(&pin);
}

Pinned pins_gather(const Pins *pins) {
    Pinned pinned = {};
    RangeArray ranges = {};

    LIST_FOR_EACH(Pin, pin, &pins->all, node) {
        ranges_add_set(&ranges, &pin->jobs);
        if (pin->batch.batch)
            ARRAY_ADD(&pinned.batches, pin->batch);
        if (pin->label)
            words_add(&pinned.labels, pin->label);
    }
    pinned.ids = idset_of_ranges(&ranges);
    return pinned;
}

void pins_free(Pins *pins) {
    LIST_FOR_EACH(Pin, pin, &pins->all, node)
        end_inheritance(pin);
}
