/* Users and groups. A look-up may wait on the network, so the main thread makes none. Failures are
 * negative errno values, and -ENOENT if there is no such account. */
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
bool identity_is_own(const Identity *identity); /* exactly that of this process */

/* Copies the identity, less the groups that its account does not have now. */
int identity_cut_to_account(const Identity *identity, Identity *result);

typedef struct Account {
    Identity identity;
    char *name, *home; /* NULL if the user id has no account */
} Account;

/* Without a name it is this process's own, which need not have an entry. */
int account_find(const char *name, Account *account);
void account_free(Account *account);

/* The number, as text, if the account has no name. */
char *account_name(uid_t user);

int account_user_id(const char *name, uid_t *user);
int account_group_id(const char *name, gid_t *group);
