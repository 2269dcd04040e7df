-- Definitions that feeder.lua and producer.lua share; this file is put in front of each. Every call of a
-- script is atomic, and names every key that it touches.

local stream, results, dead, machines, delayed, records = unpack(KEYS)

-- An entry that no machine has stays pending for a placeholder consumer, once it has been read. RETURNED holds
-- those that were given back or lost, and SUSPECT those that were lost repeatedly. DELAYED holds those that wait
-- for a time, which is their score in `delayed`.
local GROUP, RETURNED, SUSPECT, DELAYED = 'wpd', 'returned', 'suspect', 'delayed'

local function milliseconds()
    local time = redis.call('TIME')
    return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function whole(number)
    return string.format('%d', number)
end

-- The server does nothing else while a script runs, so work that can wait stops once this many bytes have been read.
local READ_SIZE_ENOUGH, bytes_read = 4 * 2 ^ 20, 0

local function count_as_read(fields)
    bytes_read = bytes_read + 256
    for _, text in ipairs(fields) do
        bytes_read = bytes_read + #text
    end
end

-- Returns the names and the values in one list, or nil.
local function fields_in(key, id)
    local entry = redis.call('XRANGE', key, id, id)[1]
    count_as_read(entry and entry[2] or {})
    return entry and entry[2]
end

local function by_name(fields)
    local values = {}
    for i = 1, #(fields or {}), 2 do
        values[fields[i]] = fields[i + 1]
    end
    return values
end

local function add_field(fields, name, value)
    if value then
        fields[#fields + 1] = name
        fields[#fields + 1] = value
    end
end

-- These go from an entry to its result if it does not succeed, and from there to its retry.
local function add_options(fields, values)
    for _, name in ipairs({'key', 'retries', 'timeout', 'retry_of'}) do
        add_field(fields, name, values[name])
    end
    return fields
end

-- A *record* is something to remember about an entry or a result, neither of which can be changed:
--
--   key:KEY        the `entry` that has the key, the `digest` of its payload, some of its `duplicates`, and in the end
--                  its `result`
--   attempts:ID    the `count` of an `entry`'s attempts that have failed
--   retried:ID     the entry as which a `result` was `retried`
--
-- A record lasts as long as its result if it has one, and otherwise as long as its entry.
local function decode_record(text)
    local record = text and cjson.decode(text)
    return record and fields_in(record.result and results or stream, record.result or record.entry) and record
end

local function read_record(name)
    return decode_record(redis.call('HGET', records, name))
end

local function sweep_records(count)
    for name, text in pairs(by_name(redis.call('HRANDFIELD', records, count, 'WITHVALUES'))) do
        if bytes_read < READ_SIZE_ENOUGH and not decode_record(text) then
            redis.call('HDEL', records, name)
        end
    end
end

-- Checking three others for each keeps the records that have lapsed below a third of all.
local function write_record(name, record)
    sweep_records(3)
    redis.call('HSET', records, name, cjson.encode(record))
end

local function attempts_of(id)
    local record = read_record('attempts:' .. id)
    return record and record.count or 0
end

