-- Definitions that feeder.lua and producer.lua share; this file is put in front of each. Every call of a
-- script is atomic, and names every key that it touches.

local stream, results, dead, machines = KEYS[1], KEYS[2], KEYS[3], KEYS[4]

-- An entry that was given back or lost stays pending for one of two placeholder consumers, until a machine
-- claims it. SUSPECT holds those that were lost repeatedly.
local GROUP, RETURNED, SUSPECT = 'wpd', 'returned', 'suspect'

local function milliseconds()
    local time = redis.call('TIME')
    return time[1] * 1000 + math.floor(time[2] / 1000)
end

