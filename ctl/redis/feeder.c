#include "redis/feeder.h"

static const size_t STEPS_SIZE_MAX = 4 * MIB;

json_t *feeder_ask(Feeder *feeder, const char *method, json_t *parameters) {
    Failure failure = {0};

    if (!feeder->control.connected) {
        json_decref(parameters);
        return NULL;
    }
    client_send(&feeder->control, method, parameters, false, NULL);

    json_t *reply = client_try_receive(&feeder->control, &failure);
    feeder->lost_daemon |= feeder->control.lost;
    failure_clear(&failure);
    return reply;
}

Request feeder_request(const Feeder *feeder, const char *operation, const char *machine) {
    AUTO_FREE char *takes = xasprintf("%s:takes:%s", feeder->link.server->stream, machine);
    Request request = link_request(&feeder->link, operation, takes);

    request_add_text(&request, machine);
    return request;
}

void feeder_add_step(Feeder *feeder, const char *step, const char *first, const char *second) {
    request_add_text(&feeder->steps, step);
    request_add_number(&feeder->steps, second ? 2 : 1);
    request_add_text(&feeder->steps, first);
    if (second)
        request_add_text(&feeder->steps, second);
}

void feeder_add_result(Feeder *feeder, const char *id, const Request *fields, const char *holder) {
    request_add_text(&feeder->steps, holder ? "finish_if_held" : "finish");
    request_add_number(&feeder->steps, (holder ? 2 : 1) + (int64_t)request_count(fields));
    if (holder)
        request_add_text(&feeder->steps, holder);
    request_add_text(&feeder->steps, id);
    request_append(&feeder->steps, fields);
    feeder->finished++;
    if (feeder->steps.bytes.size > STEPS_SIZE_MAX)
        feeder_settle(feeder);
}

void feeder_settle(Feeder *feeder) {
    AUTO_REQUEST Request steps = TAKE(feeder->steps);

    if (request_count(&steps) == 0)
        return;

    AUTO_REQUEST Request request = feeder_request(feeder, "settle", feeder->machine);
    request_append(&request, &steps);
    freeReplyObject(link_call(&feeder->link, &request));
}
