/* Receives signals through a descriptor, so that poll() can wait for them. */
#pragma once

/* Blocks the signals in the list, which ends in 0, and returns a signalfd for them. Ignored signals stay
 * ignored, such as SIGHUP under nohup, or SIGINT in a script's background job. */
int signals_catch(const int *numbers);

/* Returns the next signal, or 0 if there is none. */
int signals_next(int fd);
