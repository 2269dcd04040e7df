/* Matches replies to calls. The daemon answers the calls of one connection in their order. */
#include "client/pipeline.h"

constexpr int READ_SIZE = 256 * KIB;

bool pipeline_connect(Pipeline *pipeline) {
    return !pipeline->client.lost || client_reconnect(&pipeline->client, 0);
}

void pipeline_send(Pipeline *pipeline, const char *method, json_t *parameters, bool more, PendingCall call) {
    client_send(&pipeline->client, method, parameters, more, nullptr);
    ARRAY_ADD(&pipeline->pending, call);
}

int pipeline_fd(const Pipeline *pipeline) {
    return pipeline->pending.count > 0 ? pipeline->client.fd : -1;
}

static bool has_whole_reply(const Inbox *inbox) {
    size_t unread = inbox_unread(inbox);

    return unread > 0 && memchr(inbox->bytes.data + inbox->bytes.size - unread, '\0', unread);
}

static void answer_oldest(Pipeline *pipeline, Answer answer, bool continues) {
    PendingCall call = pipeline->pending.items[0];

    if (!continues)
        memmove(pipeline->pending.items, pipeline->pending.items + 1,
                --pipeline->pending.count * sizeof call);
    answer.tag = call.tag;
    call.on_answer(pipeline->context, &answer);
}

void pipeline_receive(Pipeline *pipeline) {
    Client *client = &pipeline->client;
    ssize_t got = receive_some(client->fd, inbox_reserve(&client->in, READ_SIZE), READ_SIZE, &client->fds);

    if (got > 0)
        buffer_resize(&client->in.bytes, client->in.bytes.size + (size_t)got);
    else
        client->lost = true;
    while (!client->lost && pipeline->pending.count > 0 && has_whole_reply(&client->in)) {
        Failure failure = {};
        json_auto_t *reply = client_try_receive(client, &failure);
        if (!client->lost)
            answer_oldest(pipeline, (Answer){.reply = reply, .error = failure.message},
                          reply && client->continues);
        failure_clear(&failure);
    }
    while (client->lost && pipeline->pending.count > 0)
        answer_oldest(pipeline, (Answer){.error = "the daemon went away before it answered", .is_lost = true},
                      false);
}

void pipeline_close(Pipeline *pipeline) {
    client_close(&pipeline->client);
    ARRAY_FREE(&pipeline->pending);
}
