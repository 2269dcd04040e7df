/* Reads payloads into chunks. A chunk holds one span, or the wanted part of one. */
#include "store/chunks.h"

#include "store/batches.h"
#include "store/spans.h"

void chunk_free(Chunk *chunk) {
    for (int64_t i = 0; chunk->left > 0 && i < idrange_size(chunk->ids); i++)
        free(chunk->payloads[i]);
    batch_unref(&chunk->batch);
    free(chunk->payloads);
    free(chunk);
}

Chunk *chunk_new(IdRange ids, Batch *batch) {
    Chunk *chunk = NEW(Chunk);

    *chunk = (Chunk){.ids = ids, .batch = batch};
    chunk->payloads = xcalloc((size_t)idrange_size(ids), sizeof *chunk->payloads);
    return chunk;
}

void chunk_add(Chunk *chunk, const char *payload) {
    chunk->payloads[chunk->left++] = xstrdup(payload);
    chunk->bytes += strlen(payload);
}

static Chunk *read_chunk(Query *row, IdRange ids) {
    Chunk *chunk = chunk_new(ids, row_batch(row));

    chunk->attempts = (int)row_integer(row);
    chunk->tries = (int)row_integer(row);
    chunk->position = row_integer(row) + ids.first;
    for (JobId id = ids.first; id <= ids.last; id++)
        chunk_add(chunk, span_item(row->db, id));
    return chunk;
}

static void load_range(Database *db, LoadChunks *load, IdRange wanted, size_t *bytes) {
    AUTO_QUERY Query row = db_query(
        db,
        "SELECT id, size, batch, edit, attempts, attempts - attempts_before, position - id FROM jobs WHERE id >= ?",
        sql_integer(wanted.first));

    for (IdRange ids = {}; *bytes < load->bytes_enough && ids.last < wanted.last && query_next(&row);) {
        ids = idrange_overlap(row_span(&row), wanted);
        if (ids.first > ids.last)
            return;
        Chunk *chunk = read_chunk(&row, ids);
        list_append(&load->chunks, &chunk->node);
        *bytes += chunk->bytes;
    }
}

static void load_chunks(Database *db, StoreRequest *request) {
    LoadChunks *load = container_of(request, LoadChunks, request);
    size_t bytes = 0;

    for (Chunk *stale; (stale = LIST_POP(&load->chunks, Chunk, node));)
        chunk_free(stale);
    ARRAY_FOR_EACH(range, &load->wanted)
        load_range(db, load, *range, &bytes);
}

void store_load_chunks(Store *store, LoadChunks *load, StoreDone done) {
    store_write(store, &load->request,
                (StoreRequest){.apply = load_chunks, .done = done, .retries_forever = true});
}
