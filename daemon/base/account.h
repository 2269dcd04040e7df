/* Users and groups.
 *
 * A look-up in the account database may wait on the network, so the main thread never makes one. Functions
 * that can fail return a negative errno, which is -ENOENT if there is no such account. */
#pragma once

#include <sys/types.h>

#include "base/array.h"

typedef ARRAY_OF(gid_t) GroupArray;

typedef struct Identity {
    uid_t uid;
    gid_t gid;
    GroupArray groups;
} Identity;

Identity identity_copy(const Identity *identity);
bool identity_has_group(const Identity *identity, gid_t group);
bool identity_is_own(const Identity *identity); /* whether it exactly matches this process's */

/* Copies the identity without the groups that its account no longer belongs to. If the primary group is one
 * of those, the account's own primary group replaces it. */
int identity_cut_to_account(const Identity *identity, Identity *result);

typedef struct Account {
    Identity identity;
    char *name, *home; /* NULL if the user id has no account */
} Account;

/* If `name` is NULL, finds the account of this process, and succeeds even if its user id has no entry. */
int account_find(const char *name, Account *account);
void account_free(Account *account);

/* Returns the user's name, or the user id as text if there is no name. The caller frees it. */
char *account_name(uid_t user);

int account_user_id(const char *name, uid_t *user);
int account_group_id(const char *name, gid_t *group);
