/* Embeds the Lua scripts in the program. Each begins with common.lua. */
#include "redis/scripts.h"

#include "base/embed.h"

EMBED(feeder_script, EMBEDDED_FILE("ctl/redis/common.lua") EMBEDDED_FILE("ctl/redis/feeder.lua"));
EMBED(producer_script, EMBEDDED_FILE("ctl/redis/common.lua") EMBEDDED_FILE("ctl/redis/producer.lua"));
