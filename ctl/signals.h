/* Signals as a descriptor. */
#pragma once

/* Blocks the signals in the list, which ends in 0, and returns a signalfd for them. SIGHUP is left out if
 * it is ignored, as under nohup. */
int signals_catch(const int *numbers);

/* Returns the next signal, or 0 if there is none. */
int signals_next(int fd);
