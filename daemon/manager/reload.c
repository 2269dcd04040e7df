/* Reads the file, asks the scheduler whether its jobs can live with it, and then tells the other parts. */
#include "manager/reload.h"

#include <signal.h>
#include <systemd/sd-daemon.h>

#include "manager/handlers.h"
#include "manager/pools.h"

static void *read_main(void *argument) {
    Reloader *reloader = argument;

    pthread_setname_np(pthread_self(), "reload");
    reloader->mistake = config_load(reloader->instance->paths.config, reloader->required,
                                    &reloader->instance->host, &reloader->read);
    mailbox_wake(&reloader->finished);
    return nullptr;
}

static void announce(Reloader *reloader, char *mistake, const Words *changes) {
    if (mistake)
        log_error("the configuration was not reloaded, and the old one stays in force: %s", mistake);
    else if (words_are_empty(changes))
        log_info("reloaded the configuration; nothing changed");
    FOR_EACH_WORD(change, changes)
        log_info("reloaded the configuration: %s", change);
    if (!reloader->scheduler->stopping)
        sd_notify(false, "READY=1");

    for (ReloadRequest *request; (request = LIST_POP(&reloader->served, ReloadRequest, node));)
        request->done(request, mistake, changes);
    free(reloader->last_mistake);
    reloader->last_mistake = mistake;
}

void reload_begin(Reloader *reloader, ReloadRequest *request) {
    if (request)
        list_append(&reloader->next, &request->node);
    reloader->again = reloader->reading;
    if (reloader->reading)
        return;
    if (!reloader->scheduler->stopping)
        sd_notify(false, "RELOADING=1");
    list_splice(&reloader->served, &reloader->next);
    reloader->required = reloader->instance->config_named || !reloader->config->blank;
    int error = pthread_create(&reloader->thread, nullptr, read_main, reloader);
    reloader->reading = error == 0;
    if (error)
        announce(reloader, xasprintf("cannot start a thread to read it: %s", strerrordesc_np(error)),
                 &(Words){});
}

/* Returns NULL, or why it was not applied. */
static char *apply(Reloader *reloader, Config *new, Words *changes) {
    const char *path = reloader->instance->paths.config;
    Config *old = reloader->config;

    /* A file can be empty for a moment while an editor saves it. */
    if (new->blank && !old->blank)
        return xasprintf("%s: the file is empty; for the defaults, leave a comment in it", path);
    AUTO_FREE char *objection = scheduler_reconfigure(reloader->scheduler, &old->settings, &new->settings);
    if (objection)
        return xasprintf("%s: %s; let those jobs end, or cancel them", path, objection);
    config_compare(&old->settings, &new->settings, changes);
    pools_follow_file(reloader->scheduler, reloader->store, changes);

    CLEANUP(settings_free) Settings former = old->settings;
    *old = TAKE(*new);
    handlers_follow_file(reloader->scheduler, &former, &old->settings);
    retention_review(reloader->retention, 0);
    events_tell_pool(reloader->events, "reloaded", nullptr);
    return nullptr;
}

static void reload_finish(Reloader *reloader) {
    AUTO_WORDS Words changes = {};

    mailbox_take(&reloader->finished);
    pthread_join(reloader->thread, nullptr);
    reloader->reading = false;
    char *mistake = reloader->mistake ? TAKE(reloader->mistake) : apply(reloader, &reloader->read, &changes);
    settings_free(&reloader->read.settings);
    announce(reloader, mistake, &changes);
    if (reloader->again)
        reload_begin(reloader, nullptr);
}

static int on_file_read(sd_event_source *, int, uint32_t, void *data) {
    reload_finish(data);
    return 0;
}

static int on_signal(sd_event_source *, const struct signalfd_siginfo *, void *data) {
    reload_begin(data, nullptr);
    return 0;
}

int reloader_init(Reloader *reloader, sd_event *event) {
    int r = mailbox_init(&reloader->finished);

    if (r >= 0)
        r = sd_event_add_io(event, nullptr, reloader->finished.fd, EPOLLIN, on_file_read, reloader);
    return r < 0 ? r : sd_event_add_signal(event, nullptr, SIGHUP, on_signal, reloader);
}
