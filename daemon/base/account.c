#include "base/account.h"

#include <pwd.h>

#include "base/text.h"

char *account_name(uid_t user) {
    char strings[16 * KIB];
    struct passwd entry, *found = NULL;

    getpwuid_r(user, &entry, strings, sizeof strings, &found);
    if (found && is_text(found->pw_name, strlen(found->pw_name)))
        return xstrdup(found->pw_name);
    return xasprintf("%u", user);
}
