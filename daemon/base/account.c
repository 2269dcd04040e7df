/* Looks up users and groups with the C library's reentrant functions, so that any helper thread may call
 * it. */
#include "base/account.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include "base/text.h"

constexpr int USER_ENTRY_MAX = 16 * KIB;
constexpr int GROUP_ENTRY_MAX = 4 * MIB; /* large, because a group's entry lists all its members */

static bool lists_group(const GroupArray *groups, gid_t group) {
    ARRAY_FOR_EACH(member, groups)
        if (*member == group)
            return true;
    return false;
}

Identity identity_copy(const Identity *identity) {
    Identity copy = {identity->uid, identity->gid};

    ARRAY_ADD_BYTES(&copy.groups, ARRAY_BYTES(&identity->groups));
    return copy;
}

bool identity_has_group(const Identity *identity, gid_t group) {
    return identity->gid == group || lists_group(&identity->groups, group);
}

bool identity_is_own(const Identity *identity) {
    int count = (int)identity->groups.count;
    Slice groups = ARRAY_BYTES(&identity->groups);
    AUTO_FREE gid_t *own = xcalloc((size_t)count + 1, sizeof *own);

    return identity->uid == geteuid() && identity->gid == getegid() && getgroups(count + 1, own) == count &&
           memcmp(own, groups.data, groups.size) == 0;
}

static int lookup_result(int error, const void *found) {
    return found ? 0 : error == 0 || error == ESRCH ? -ENOENT : -error;
}

static void add_groups_of(const struct passwd *account, GroupArray *groups) {
    int count = 32;

    while (getgrouplist(account->pw_name, account->pw_gid, ARRAY_RESERVE(groups, (size_t)count), &count) < 0)
        continue;
    groups->count = (size_t)count;
}

int identity_cut_to_account(const Identity *identity, Identity *result) {
    char strings[USER_ENTRY_MAX];
    struct passwd entry, *account = nullptr;
    GroupArray current = {};
    int error = getpwuid_r(identity->uid, &entry, strings, sizeof strings, &account);

    *result = (Identity){identity->uid, identity->gid};
    if (!account)
        return lookup_result(error, nullptr);
    add_groups_of(account, &current);
    if (!lists_group(&current, identity->gid))
        result->gid = account->pw_gid;
    ARRAY_FOR_EACH(group, &identity->groups)
        if (lists_group(&current, *group))
            ARRAY_ADD(&result->groups, *group);
    ARRAY_FREE(&current);
    return 0;
}

int account_find(const char *name, Account *account) {
    char strings[USER_ENTRY_MAX];
    struct passwd entry, *found = nullptr;
    int error = name ? getpwnam_r(name, &entry, strings, sizeof strings, &found)
                     : getpwuid_r(geteuid(), &entry, strings, sizeof strings, &found);

    *account = (Account){{geteuid(), getegid()}};
    if (!found)
        return name ? lookup_result(error, nullptr) : 0;
    *account = (Account){{found->pw_uid, found->pw_gid}, xstrdup(found->pw_name), xstrdup(found->pw_dir)};
    add_groups_of(found, &account->identity.groups);
    return 0;
}

void account_free(Account *account) {
    ARRAY_FREE(&account->identity.groups);
    free(account->name);
    free(account->home);
}

char *account_name(uid_t user) {
    char strings[USER_ENTRY_MAX];
    struct passwd entry, *found = nullptr;

    getpwuid_r(user, &entry, strings, sizeof strings, &found);
    if (found && is_text(found->pw_name, strlen(found->pw_name)))
        return xstrdup(found->pw_name);
    return xasprintf("%u", user);
}

int account_user_id(const char *name, uid_t *user) {
    char strings[USER_ENTRY_MAX];
    struct passwd entry, *found = nullptr;
    int error = getpwnam_r(name, &entry, strings, sizeof strings, &found);

    if (found)
        *user = found->pw_uid;
    return lookup_result(error, found);
}

int account_group_id(const char *name, gid_t *group) {
    AUTO_FREE char *strings = xmalloc(GROUP_ENTRY_MAX);
    struct group entry, *found = nullptr;
    int error = getgrnam_r(name, &entry, strings, GROUP_ENTRY_MAX, &found);

    if (found)
        *group = found->gr_gid;
    return lookup_result(error, found);
}
