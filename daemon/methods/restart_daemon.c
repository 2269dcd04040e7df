/* The method RestartDaemon. manager/shutdown.c winds the daemon down, and manager/instance.c runs the next.
 */
#include <errno.h>
#include <unistd.h>

#include "methods/access.h"
#include "methods/methods.h"

void method_restart_daemon(Call *call) {
    Manager *manager = call->manager;
    Instance *instance = manager->instance;

    if (!params_accept(call))
        return;
    if (!caller_is_trusted(call)) {
        call_fail(call, ERROR_NOT_ALLOWED, "only root and the daemon's user may restart it");
    } else if (instance->is_service || instance->listener >= 0) {
        call_fail(call, ERROR_RESTART_FAILED,
                  "systemd runs this daemon; use `systemctl restart` on its unit");
    } else if (manager->scheduler.stopping) {
        call_fail(call, ERROR_RESTART_FAILED, "the daemon is already stopping");
    } else if (access(instance->program, X_OK) < 0) {
        call_fail(call, ERROR_RESTART_FAILED, "the daemon stays, as it could not run %s again: %s",
                  instance->program, strerrordesc_np(errno));
    } else {
        instance->runs_again = true;
        shutdown_restart(&manager->shutdown);
        call_reply(call, json_object());
    }
}
