/* Who may do what; docs/security.md says why. Each decision rests on the identity that the kernel reported
 * for the connection, and on nothing that a client says. The `require_` functions fail the call when they
 * return false. */
#pragma once

#include "methods/methods.h"

/* Root, and the user that runs the daemon. */
bool caller_is_trusted(const Call *call);

/* Whether the caller is trusted, or is in admin_group. */
bool caller_is_admin(const Call *call);

/* Whether the caller may know more of this user's jobs than that they exist. */
bool caller_may_see(const Call *call, uid_t owner);

bool require_admin(Call *call, const char *to_do);
bool require_own_job(Call *call, JobId job, uid_t owner);
