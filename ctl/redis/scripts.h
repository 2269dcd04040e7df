/* The text of the Lua scripts. Every change to a stream goes through one of them. */
#pragma once

extern const char feeder_script[], producer_script[];
