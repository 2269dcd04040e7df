-- The operations of `wpd-redis map` and `status` in Redis. common.lua is put in front of this file.

local dedup_key = KEYS[5] -- records the last range that this map added

local BACKLOG_MAX, DEDUP_KEPT_SECONDS = 1000000, 24 * 3600

local function id_after(first, offset)
    local time, sequence = string.match(first, '(%d+)-(%d+)')
    return time .. '-' .. string.format('%d', sequence + offset)
end

-- Adds the payloads with consecutive ids, and returns the first id. Returns nothing while the backlog is too
-- long, and 0 while the server is out of memory. `dedup_key` makes it safe to repeat the call.
local function add(position, is_text)
    local former = redis.call('HMGET', dedup_key, 'position', 'first')
    if former[1] == position then
        return former[2]
    elseif redis.call('XLEN', stream) >= BACKLOG_MAX then
        return false
    end

    local mark = is_text == '1' and {'text', 1} or {}
    local first = redis.pcall('XADD', stream, '*', 'payload', ARGV[4], unpack(mark))
    if first.err then
        return string.find(first.err, 'OOM') and 0 or first
    end
    if string.match(first, '%d+$') + #ARGV > 2 ^ 53 then
        redis.call('XDEL', stream, first)
        return redis.error_reply('ERR the stream has an entry with an id too high to count on from')
    end
    for i = 5, #ARGV do
        redis.call('XADD', stream, id_after(first, i - 4), 'payload', ARGV[i], unpack(mark))
    end
    redis.call('HSET', dedup_key, 'position', position, 'first', first)
    redis.call('EXPIRE', dedup_key, DEDUP_KEPT_SECONDS)
    return first
end

local operations = {}

function operations.forget()
    return redis.call('DEL', dedup_key)
end

-- Deletes a range of entries. A feeder that holds one of them finds it gone, and cancels its job.
function operations.cancel(first, count)
    local deleted = 0
    for offset = 0, count - 1 do
        redis.call('XACK', stream, GROUP, id_after(first, offset))
        deleted = deleted + redis.call('XDEL', stream, id_after(first, offset))
    end
    return deleted
end

-- Whether those entries are gone, and there is no result after `cursor` that could be theirs.
function operations.have_vanished(first, count, cursor)
    local left = redis.call('XRANGE', stream, first, id_after(first, count - 1), 'COUNT', 1)
    local unread = redis.call('XRANGE', results, '(' .. cursor, '+', 'COUNT', 1)
    return #left + #unread == 0 and 1 or 0
end

local function count_taken()
    local summary, taken = redis.pcall('XPENDING', stream, GROUP), 0
    for _, consumer in ipairs(summary[4] or {}) do
        taken = taken + ((consumer[1] == RETURNED or consumer[1] == SUSPECT) and 0 or consumer[2])
    end
    return taken
end

function operations.summarize()
    local records = redis.call('HGETALL', machines)
    local oldest = redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]
    local latest = redis.call('XREVRANGE', results, '+', '-', 'COUNT', 1)[1]
    local summary = {
        now = milliseconds(),
        entries = redis.call('XLEN', stream),
        taken = count_taken(),
        results = redis.call('XLEN', results),
        dead = redis.call('XLEN', dead),
        oldest = oldest and oldest[1],
        latest_result = latest and latest[1] or '0-0',
        machines = {},
    }
    for i = 1, #records, 2 do
        summary.machines[records[i]] = cjson.decode(records[i + 1])
    end
    return cjson.encode(summary)
end

if ARGV[1] == 'add' then
    return add(ARGV[2], ARGV[3])
end
return operations[ARGV[1]](unpack(ARGV, 2))
