/* The last resort for processes whose runner was killed before it could end them. */
#pragma once

#include <sys/types.h>

#include "base/idset.h"

/* Kills each process whose environment says that it belongs to this daemon, and to one of these jobs or, with
 * `of_handlers`, to a handler. Its descendants are killed too. Returns how many such processes were found. */
int kill_strays(const char *socket_path, const IdSet *jobs, bool of_handlers);

/* The daemon is a subreaper too, so the processes of a killed runner become its children. This kills and
 * reaps all its children that are not runners. */
void kill_reparented();

/* Adopted runners have to be named, since a daemon that has executed itself anew cannot tell them from such
 * children. */
void strays_spare_runner(pid_t runner);
void strays_forget_runner(pid_t runner);
