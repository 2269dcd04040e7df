#include "store/payloads.h"

#include "store/batches.h"
#include "store/spans.h"

void parcel_free(Parcel *parcel) {
    for (int64_t i = 0; parcel->left > 0 && i < idrange_size(parcel->ids); i++)
        free(parcel->payloads[i]);
    batch_unref(&parcel->batch);
    free(parcel->payloads);
    free(parcel);
}

static Parcel *read_parcel(Query *row, IdRange ids) {
    Parcel *parcel = NEW(Parcel);

    *parcel = (Parcel){.ids = ids, .left = idrange_size(ids)};
    parcel->batch = batch_load(row->db, row_integer(row));
    parcel->attempts = (int)row_integer(row);
    parcel->tries = (int)row_integer(row);
    parcel->payloads = xcalloc((size_t)parcel->left, sizeof *parcel->payloads);
    for (int64_t i = 0; i < parcel->left; i++) {
        parcel->payloads[i] = xstrdup(span_item(row->db, ids.first + i));
        parcel->bytes += strlen(parcel->payloads[i]);
    }
    return parcel;
}

static void load_range(Database *db, LoadParcels *load, IdRange wanted, size_t *bytes) {
    AUTO_QUERY Query row =
        db_query(db, "SELECT id, size, batch, attempts, attempts - attempts_before FROM jobs WHERE id >= ?",
                 sql_integer(wanted.first));

    for (IdRange ids = {0}; *bytes < load->bytes_enough && ids.last < wanted.last && query_next(&row);) {
        ids = idrange_overlap(row_span(&row), wanted);
        if (ids.first > ids.last)
            return;
        Parcel *parcel = read_parcel(&row, ids);
        list_append(&load->parcels, &parcel->node);
        *bytes += parcel->bytes;
    }
}

static void load_parcels(Database *db, StoreRequest *request) {
    LoadParcels *load = OWNER(request, LoadParcels, request);
    size_t bytes = 0;

    for (Parcel *stale; (stale = LIST_POP(&load->parcels, Parcel, node));)
        parcel_free(stale);
    FOR_EACH_IN_ARRAY(const IdRange, range, &load->wanted)
        load_range(db, load, *range, &bytes);
}

void store_load_parcels(Store *store, LoadParcels *load, StoreDone done) {
    store_write(store, &load->request, (StoreRequest){.apply = load_parcels, .done = done, .insists = true});
}
