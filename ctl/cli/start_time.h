/* Reads the argument of --at. */
#pragma once

#include "base/units.h"

/* Takes RFC 3339, or a local time: "02:00" or "2pm" for the next time that the clock shows it, or one of
 * those after "today", "tomorrow" or a date. Returns 0 or -EINVAL. The result may be in the past. */
int parse_start_time(const char *text, Usec now, Usec *result);
