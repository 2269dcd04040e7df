/* Decides what a caller may do, from the identity of its connection. */
#include "methods/access.h"

#include <inttypes.h>

bool caller_is_trusted(const Call *call) {
    return call->peer.identity.uid == 0 || call->peer.identity.uid == call->manager->instance->user;
}

bool caller_is_admin(const Call *call) {
    const Settings *settings = &call->manager->config->settings;

    return caller_is_trusted(call) ||
           (settings->admin_group && identity_has_group(&call->peer.identity, settings->admin_gid));
}

bool caller_may_see(const Call *call, uid_t owner) {
    return call->peer.identity.uid == owner || caller_is_trusted(call);
}

bool require_admin(Call *call, const char *to_do) {
    const char *group = call->manager->config->settings.admin_group;

    if (caller_is_admin(call))
        return true;
    if (group)
        call_fail(call, ERROR_NOT_ALLOWED, "only root and the group %s may %s", group, to_do);
    else
        call_fail(call, ERROR_NOT_ALLOWED, "only root may %s; use sudo, or have admin_group set in wpd.conf",
                  to_do);
    return false;
}

bool require_own_job(Call *call, JobId job, uid_t owner) {
    if (caller_may_see(call, owner))
        return true;
    call_fail(call, ERROR_NOT_ALLOWED, "job %" PRId64 " is another user's", job);
    return false;
}
