/* The last resort for processes whose runner was killed before it could end them. */
#pragma once

#include "base/idset.h"

/* Kills each process whose environment says that it belongs to this daemon, and to a handler or one of
 * these jobs. Its descendants are killed too. Returns how many such processes were found. */
int kill_strays(const char *socket_path, const IdSet *jobs);

/* The daemon is a subreaper too, so the processes of a killed runner become its children. This kills and
 * reaps all its children that are not runners. */
void kill_adopted(void);
