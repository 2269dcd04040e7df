/* Works out the paths of the configuration file, the store and the socket. */
#include "base/paths.h"

#include <fcntl.h>
#include <libgen.h>
#include <unistd.h>

#include "base/fd.h"

void paths_for_system(Paths *paths) {
    *paths = (Paths){xstrdup(SYSTEM_CONFIG), xstrdup("/var/lib/wpd"), xstrdup(SYSTEM_SOCKET)};
}

void paths_for_directory(Paths *paths, const char *directory) {
    *paths =
        (Paths){xasprintf("%s/wpd.conf", directory), xstrdup(directory), xasprintf("%s/wpd.sock", directory)};
}

static char *xdg_directory(const char *variable, const char *below_home) {
    const char *value = getenv(variable), *home = getenv("HOME");

    if (value && value[0] == '/')
        return xstrdup(value);
    return home && home[0] == '/' ? xasprintf("%s/%s", home, below_home) : nullptr;
}

const char *paths_for_user(Paths *paths) {
    AUTO_FREE char *config = xdg_directory("XDG_CONFIG_HOME", ".config");
    AUTO_FREE char *state = xdg_directory("XDG_STATE_HOME", ".local/state");
    AUTO_BUFFER Buffer machine = {};

    if (!config || !state)
        return "HOME is not set";

    /* The path includes the machine id, because machines that share a home directory must not share a store.
     * Containers often have no id. */
    read_file_at(AT_FDCWD, "/etc/machine-id", 64, &machine);
    bool has_id = strspn(buffer_text(&machine), "0123456789abcdef") == 32;
    AUTO_FREE char *store = xasprintf("%s/wpd/%.32s", state, has_id ? machine.data : "no-machine-id");

    *paths = (Paths){xasprintf("%s/wpd/wpd.conf", config), xstrdup(store), xasprintf("%s/wpd.sock", store)};
    return nullptr;
}

const char *paths_for_client(Paths *paths, DaemonChoice choice, DaemonKind *kind) {
    const char *named = choice.user || choice.system || choice.socket ? choice.socket : getenv("WPD_SOCKET");
    bool is_root = geteuid() == 0;

    if (named && *named) {
        *kind = DAEMON_NAMED;
        *paths = (Paths){.socket = xstrdup(named)};
        return nullptr;
    }
    bool system = choice.system || ((!choice.user || is_root) && access(SYSTEM_CONFIG, F_OK) == 0);
    *kind = system ? DAEMON_SYSTEM : DAEMON_OWN;
    if (!system && !is_root)
        return paths_for_user(paths);
    paths_for_system(paths);
    return nullptr;
}

const char *paths_complete(Paths *paths, DaemonKind *kind) {
    AUTO_FREE char *socket = absolute_path(paths->socket);
    AUTO_FREE char *copy = xstrdup(socket);

    if (!socket)
        return "the working directory is gone";
    paths_free(paths);
    if (streq(socket, SYSTEM_SOCKET)) {
        *kind = geteuid() == 0 && access(SYSTEM_CONFIG, F_OK) < 0 ? DAEMON_OWN : DAEMON_SYSTEM;
        paths_for_system(paths);
    } else if (!paths_for_user(paths) && streq(paths->socket, socket)) {
        *kind = DAEMON_OWN;
    } else {
        paths_free(paths);
        paths_for_directory(paths, dirname(copy));
    }
    return streq(paths->socket, socket) ? nullptr : "the socket that is named is not called wpd.sock";
}

void paths_free(Paths *paths) {
    free_and_clear(&paths->config);
    free_and_clear(&paths->store);
    free_and_clear(&paths->socket);
}

char *absolute_path(const char *path) {
    if (path[0] == '/')
        return xstrdup(path);
    AUTO_FREE char *here = getcwd(nullptr, 0);
    return here ? xasprintf("%s/%s", streq(here, "/") ? "" : here, path) : nullptr;
}
