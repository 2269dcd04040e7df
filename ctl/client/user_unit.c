/* Runs `systemctl --user`. */
#include "client/user_unit.h"

#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"

/* Cron, for one, does not set the variable by which systemctl finds the user's manager. */
#define SYSTEMCTL "XDG_RUNTIME_DIR=${XDG_RUNTIME_DIR:-/run/user/$(id -u)} systemctl --user "

/* NOLINTBEGIN(cert-env33-c,bugprone-command-processor): the commands are made of constants */

bool user_unit_serves(const char *socket_path) {
    AUTO_FREE char *listen = xasprintf("Listen=%s (Stream)\n", socket_path);
    AUTO_BUFFER Buffer properties = {};
    FILE *output =
        popen(SYSTEMCTL "show wpd.socket --property Listen,ActiveState,UnitFileState 2>/dev/null", "re");

    if (!output)
        return false;
    read_to_end(fileno(output), MIB, &properties);
    pclose(output);
    const char *text = buffer_text(&properties);
    return strstr(text, listen) &&
           (strstr(text, "ActiveState=active") || strstr(text, "UnitFileState=enabled"));
}

bool user_unit_control(const char *verb) {
    AUTO_FREE char *command = xasprintf(SYSTEMCTL "--quiet %s wpd.service", verb);

    return system(command) == 0;
}

/* NOLINTEND(cert-env33-c,bugprone-command-processor) */
