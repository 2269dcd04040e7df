-- The start of both scripts. Each call of one is an atomic step, and names every key that it touches.

local stream, results, dead, machines = KEYS[1], KEYS[2], KEYS[3], KEYS[4]

-- Entries that no machine has any more are pending for one of two consumers that never run anything.
local GROUP, RETURNED, SUSPECT = 'wpd', 'returned', 'suspect'

local function milliseconds()
    local time = redis.call('TIME')
    return time[1] * 1000 + math.floor(time[2] / 1000)
end

