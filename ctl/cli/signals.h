/* Signals as a descriptor. */
#pragma once

/* Blocks the signals in the list, which ends in 0, and returns a signalfd for them. Those that are
 * ignored are left out, as SIGHUP is under nohup, and SIGINT in the background of a script. */
int signals_catch(const int *numbers);

/* Returns the next signal, or 0 if there is none. */
int signals_next(int fd);
