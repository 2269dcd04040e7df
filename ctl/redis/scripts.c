/* Embeds the Lua scripts in the program. Each begins with common.lua. */
#include "redis/scripts.h"

const char feeder_script[] = {
#embed "common.lua" suffix(, )
#embed "entry.lua" suffix(, )
#embed "feeder.lua" suffix(, 0)
};

const char producer_script[] = {
#embed "common.lua" suffix(, )
#embed "producer.lua" suffix(, 0)
};
