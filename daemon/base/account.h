/* Users and groups by name. A look-up may wait on the network, so the main thread makes none. */
#pragma once

#include <sys/types.h>

/* The number, as text, if the account has no name. */
char *account_name(uid_t user);
