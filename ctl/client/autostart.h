/* Starting the user's own daemon where there is no service. */
#pragma once

#include "base/paths.h"

/* Returns a socket that is connected to it. Of many callers at once, one starts it and says so. */
int autostart_and_connect(const Paths *paths);
