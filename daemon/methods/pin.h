/* Keeping jobs from being deleted while a client needs them. */
#pragma once

#include "control/call.h"
#include "manager/pins.h"

/* It lasts until the connection's next call or its end, as the client may still be at work on the answer. */
Pin *call_pin(Call *call);

/* The same for the pin that the connections of a map share. */
Pin *call_pin_map(Call *call, BatchId batch);
