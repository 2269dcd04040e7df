#include "manager/reload.h"

#include <systemd/sd-daemon.h>

#include "manager/events.h"
#include "manager/handlers.h"
#include "manager/pools.h"

static void *read_main(void *argument) {
    Reloader *reloader = argument;

    pthread_setname_np(pthread_self(), "reload");
    reloader->mistake = config_load(reloader->path, reloader->required, reloader->host, &reloader->read);
    mailbox_wake(&reloader->finished);
    return NULL;
}

static void announce(Manager *manager, char *mistake, const Words *changes) {
    Reloader *reloader = &manager->reloader;

    if (mistake)
        log_error("the configuration was not reloaded, and the old one stays in force: %s", mistake);
    else if (words_are_empty(changes))
        log_info("reloaded the configuration; nothing changed");
    FOR_EACH_WORD(change, changes)
        log_info("reloaded the configuration: %s", change);
    if (!manager->scheduler.stopping)
        sd_notify(false, "READY=1");

    for (ReloadRequest *request; (request = LIST_POP(&reloader->served, ReloadRequest, node));)
        request->done(request, mistake, changes);
    free(reloader->last_mistake);
    reloader->last_mistake = mistake;
}

void reload_begin(Manager *manager, ReloadRequest *request) {
    Reloader *reloader = &manager->reloader;

    if (request)
        list_append(&reloader->next, &request->node);
    reloader->again = reloader->reading;
    if (reloader->reading)
        return;
    if (!manager->scheduler.stopping)
        sd_notify(false, "RELOADING=1");
    list_splice(&reloader->served, &reloader->next);
    reloader->path = manager->instance->paths.config;
    reloader->host = &manager->instance->host;
    reloader->required = manager->instance->config_named || !manager->config->blank;
    int error = pthread_create(&reloader->thread, NULL, read_main, reloader);
    reloader->reading = error == 0;
    if (error)
        announce(manager, xasprintf("cannot start a thread to read it: %s", strerrordesc_np(error)),
                 &(Words){0});
}

/* Returns NULL, or why it was not applied. */
static char *apply(Manager *manager, Config *new, Words *changes) {
    const char *path = manager->instance->paths.config;
    Config *old = manager->config;

    /* That is how a file looks halfway through being saved. */
    if (new->blank && !old->blank)
        return xasprintf("%s: the file is empty; for the defaults, leave a comment in it", path);
    AUTO_FREE char *objection = scheduler_reconfigure(&manager->scheduler, &old->settings, &new->settings);
    if (objection)
        return xasprintf("%s: %s; let those jobs end, or cancel them", path, objection);
    config_compare(&old->settings, &new->settings, changes);
    pools_follow_file(manager, changes);

    CLEANUP(settings_free) Settings former = old->settings;
    *old = TAKE(*new);
    handlers_follow_file(manager, &former);
    retention_review(manager, 0);
    events_tell_pool(manager, "reloaded", NULL);
    return NULL;
}

void reload_finish(Manager *manager) {
    Reloader *reloader = &manager->reloader;
    AUTO_WORDS Words changes = {0};

    mailbox_take(&reloader->finished);
    pthread_join(reloader->thread, NULL);
    reloader->reading = false;
    char *mistake = reloader->mistake ? TAKE(reloader->mistake) : apply(manager, &reloader->read, &changes);
    settings_free(&reloader->read.settings);
    announce(manager, mistake, &changes);
    if (reloader->again)
        reload_begin(manager, NULL);
}
