/* Looks up the users and groups that the file names, and refuses limits that cannot be enforced here. */
#include "config/host.h"

#include <errno.h>
#include <inttypes.h>

static bool refuse_account(Place place, const char *setting, const char *noun, const char *name, int error) {
    if (error == -ENOENT)
        return config_fail(place.error, place_line(place, setting), "there is no %s %.64s%s", noun, name,
                           streq(noun, "user") ? "; a group is written \"@name\"" : "");
    return config_fail(place.error, place_line(place, setting), "cannot look up the %s %.64s: %s", noun, name,
                       strerrordesc_np(-error));
}

bool host_resolve_top(const config_t *file, Settings *settings, ConfigError *error) {
    const char *name = settings->admin_group;
    int r = name ? account_group_id(name + (name[0] == '@'), &settings->admin_gid) : 0;

    return r == 0 ||
           refuse_account((Place){config_root_setting(file), error}, "admin_group", "group", name, r);
}

static bool resolve_allow(Place place, PoolSettings *pool) {
    FOR_EACH_WORD(name, &pool->allow) {
        bool is_group = name[0] == '@';
        id_t id = 0;
        int r = is_group ? account_group_id(name + 1, &id) : account_user_id(name, &id);
        if (r < 0)
            return refuse_account(place, "allow", is_group ? "group" : "user", name + is_group, r);
        if (is_group)
            ARRAY_ADD(&pool->allowed_groups, id);
        else
            ARRAY_ADD(&pool->allowed_users, id);
    }
    return true;
}

static bool check_controller(Place place, const Host *host, const char *setting, int64_t value,
                             Controller controller) {
    if (value == UNLIMITED || host->controllers & 1U << controller)
        return true;
    if (host->no_cgroup)
        return config_fail(place.error, place_line(place, setting), "%s cannot be enforced here: %s", setting,
                           host->no_cgroup);
    return config_fail(
        place.error, place_line(place, setting),
        "%s cannot be enforced here: cgroup v2 has no %s controller for wpd, as when it is bound to cgroup v1 "
        "or is not delegated",
        setting, controller_name(controller));
}

bool host_resolve_pool(Place place, const Host *host, PoolSettings *pool) {
    const JobLimits *job = &pool->limits.job;

    if (job->nice < host->nice_min)
        return config_fail(place.error, place_line(place, "nice"),
                           "nice cannot be enforced here: this daemon may not go below %d", host->nice_min);
    return resolve_allow(place, pool) &&
           check_controller(place, host, "memory_max", job->memory_max, CONTROLLER_MEMORY) &&
           check_controller(place, host, "cpu_max", job->cpu_max, CONTROLLER_CPU) &&
           check_controller(place, host, "tasks_max", job->tasks_max, CONTROLLER_PIDS);
}
