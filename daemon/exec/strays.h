/* The last resort for processes whose runner was killed before it could end them. */
#pragma once

#include "base/idset.h"

/* Kills each process whose environment says that it belongs to a handler or to one of these jobs of this
 * daemon, with all below it. Returns how many there were. */
int kill_strays(const char *socket_path, const IdSet *jobs);

/* The daemon is a subreaper too, so what a killed runner leaves becomes its children. Kills and reaps all of
 * those that are not runners. */
void kill_adopted(void);
