/* Pins for calls. A pin (manager/pins.h) keeps jobs from being deleted while a client needs them. */
#pragma once

#include "control/call.h"
#include "manager/pins.h"

/* Returns the call's pin. The pin lasts until the connection makes its next call or closes, because the
 * client may still be working on the reply. */
Pin *call_pin(Call *call);

/* The same for the pin that the connections of a map share. */
Pin *call_pin_map(Call *call, BatchId batch);
