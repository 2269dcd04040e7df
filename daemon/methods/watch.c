#include "methods/watch.h"

static void wake(Watch *watch) {
    watch->asleep = watch->stale = false;
    call_unpark(watch->call);
    watch->look(watch);
}

static void on_news(Observer *observer) {
    Watch *watch = container_of(observer, Watch, observer);

    watch->stale = true;
    if (watch->asleep)
        wake(watch);
}

static void on_hangup(Hook *hook) {
    wake(container_of(hook, Watch, hangup));
}

void watch_begin(Watch *watch, Call *call, BatchId batch, JobId job, void (*look)(Watch *watch)) {
    *watch = (Watch){.observer = {.batch = batch, .job = job, .notify = on_news},
                     .manager = call->manager,
                     .call = call,
                     .look = look,
                     .hangup.fire = on_hangup};
    list_append(&call->manager->observers, &watch->observer.node);
}

void watch_end(Watch *watch) {
    if (watch->manager)
        list_remove(&TAKE(watch->manager)->observers, &watch->observer.node);
}

void watch_sleep(Watch *watch) {
    watch->asleep = true;
    if (watch->stale)
        wake(watch);
    else
        call_park(watch->call, &watch->hangup);
}
