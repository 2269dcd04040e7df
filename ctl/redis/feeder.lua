-- The operations of `wpd-redis work` in Redis. common.lua is put in front of this file.
--
-- A *lease* is a group of entries that a machine took together. Its name is a consumer in the group, a field
-- in the machine's hash NAME:takes:MACHINE, and the key of a batch in the machine's daemon.

local machine, leases_key = ARGV[2], KEYS[5]

local LOSSES_TO_SUSPECT, LOSSES_MAX = 2, 5
local PAYLOAD_SIZE_MAX, LEASE_SIZE_MAX = 16 * 2 ^ 20, 2 * 2 ^ 20
local READ_AT_ONCE, VALUES_COPIED_MAX, ALL = 32, 1000, 1000000
local FORGET_AFTER = 24 * 3600 * 1000

local function machine_record()
    local text = redis.call('HGET', machines, machine)
    return text and cjson.decode(text) or {}
end

local function pending_for(consumer, count)
    return redis.call('XPENDING', stream, GROUP, '-', '+', count, consumer)
end

local function fields_of(id)
    local entry = redis.call('XRANGE', stream, id, id)[1]
    return entry and entry[2]
end

-- Returns the payload and whether it is marked as text, or else nil and what is wrong.
local function read_entry(fields)
    local payload, is_text = nil, 0
    for i = 1, #fields, 2 do
        if fields[i] == 'payload' and payload then
            return nil, 'it has two fields named payload'
        end
        payload = fields[i] == 'payload' and fields[i + 1] or payload
        is_text = fields[i] == 'text' and fields[i + 1] == '1' and 1 or is_text
    end
    if not payload or #payload > PAYLOAD_SIZE_MAX then
        return nil, payload and 'its payload has more than 16 MiB' or 'it has no field named payload'
    end
    return payload, is_text
end

-- An entry is acknowledged only once, whoever has it by now, so it gets one result.
local function finish(id, ...)
    if redis.call('XACK', stream, GROUP, id) == 0 then
        return false
    end
    redis.call('XADD', results, '*', 'id', id, 'machine', machine, ...)
    redis.call('XDEL', stream, id)
    return true
end

local function dead_letter(id, reason)
    local fields = fields_of(id) or {}
    local payload = read_entry(fields)
    if finish(id, 'state', 'failed', 'reason', reason, unpack(payload and {'payload', payload} or {})) then
        local copied = math.min(#fields, VALUES_COPIED_MAX)
        redis.call('XADD', dead, '*', 'id', id, 'reason', reason, unpack(fields, 1, copied))
    end
end

-- An entry's count of deliveries is kept at one more than the times that it was lost.
local function put_back(id, lease, lost)
    local pending = redis.call('XPENDING', stream, GROUP, id, id, 1, lease)[1]
    local losses = pending and pending[4] - (lost and 0 or 1)
    if not pending then
        return
    elseif losses >= LOSSES_MAX then
        dead_letter(id, 'it was lost ' .. losses .. ' times, with the machine or the daemon that had it')
    else
        local consumer = losses >= LOSSES_TO_SUSPECT and SUSPECT or RETURNED
        redis.call('XCLAIM', stream, GROUP, consumer, 0, id, 'RETRYCOUNT', losses + 1, 'JUSTID')
    end
end

local function release(lease, lost)
    for _, pending in ipairs(pending_for(lease, ALL)) do
        put_back(pending[1], lease, lost)
    end
    redis.call('XGROUP', 'DELCONSUMER', stream, GROUP, lease)
end

local function is_forgotten(record, now)
    return now - record.seen > FORGET_AFTER + record.takeover
end

-- A feeder counts only the silence during which it was itself connected, because Redis may have been down
-- before.
local function is_overdue(record, now, present_for)
    return math.min(now - record.seen, tonumber(present_for)) > record.takeover and
        (not record.taken_over or is_forgotten(record, now))
end

local function overdue_machines(now, present_for)
    local all, names = redis.call('HGETALL', machines), {}
    for i = 1, #all, 2 do
        names[#names + 1] = is_overdue(cjson.decode(all[i + 1]), now, present_for) and all[i] or nil
    end
    return names
end

local operations = {}

-- Here `machine` is the silent machine, not the caller. Its leases stay listed, so that it can still report
-- what it has finished if it comes back.
function operations.take_over(present_for)
    local now, record = milliseconds(), machine_record()
    if not record.seen or not is_overdue(record, now, present_for) then
        return 0
    end
    for _, lease in ipairs(redis.call('HKEYS', leases_key)) do
        release(lease, true)
    end
    record.held, record.taken_over = 0, true
    redis.call('HSET', machines, machine, cjson.encode(record))
    if is_forgotten(record, now) then
        redis.call('HDEL', machines, machine)
        redis.call('DEL', leases_key)
    end
    return 1
end

-- Renews all the machine's leases. Returns the leases, and the machines to take over from. Each lease is its
-- name, its ids, the ids that it still holds, and whether it holds a suspect. Returns nothing if another
-- feeder has taken the machine's name.
function operations.heartbeat(text, is_first, present_for, keep, keep_max)
    local now, record, former = milliseconds(), cjson.decode(text), machine_record().instance
    if former and is_first == '0' and former ~= record.instance then
        return false
    end
    redis.pcall('XGROUP', 'CREATE', stream, GROUP, 0, 'MKSTREAM')
    record.seen = now
    redis.call('HSET', machines, machine, cjson.encode(record))
    redis.call('XTRIM', results, 'MAXLEN', keep_max)
    redis.call('XTRIM', results, 'MINID', string.format('%d', math.max(now - keep, 0)))

    local all, leases = redis.call('HGETALL', leases_key), {}
    for i = 1, #all, 2 do
        local held, is_suspect = {}, 0
        for _, pending in ipairs(pending_for(all[i], ALL)) do
            held[#held + 1] = pending[1]
            is_suspect = pending[4] > LOSSES_TO_SUSPECT and 1 or 0
        end
        leases[#leases + 1] = {all[i], all[i + 1], held, is_suspect}
    end
    return {leases, overdue_machines(now, present_for)}
end

local function add_entry(lease, id, fields)
    local payload, detail = read_entry(fields)
    if not payload then
        dead_letter(id, detail)
    elseif lease.size > 0 and lease.size + #payload > LEASE_SIZE_MAX then
        lease.is_full = true
        put_back(id, lease.name, false)
    else
        lease.size = lease.size + #payload
        lease.ids[#lease.ids + 1] = id
        lease.entries[#lease.entries + 1] = {id, payload, detail}
    end
end

local function claim(lease, consumer, count)
    local found = pending_for(consumer, count)
    for _, pending in ipairs(found) do
        local fields = not lease.is_full and fields_of(pending[1])
        if fields then
            redis.call('XCLAIM', stream, GROUP, lease.name, 0, pending[1], 'JUSTID')
            add_entry(lease, pending[1], fields)
        elseif not lease.is_full then
            redis.call('XACK', stream, GROUP, pending[1]) -- someone has deleted it
        end
    end
    return #found
end

-- Reads new entries, only a few at first because they may be large. Returns whether the stream has no more.
local function read_new(lease, room)
    local count = 1
    while room > 0 and not lease.is_full do
        local read = redis.call('XREADGROUP', 'GROUP', GROUP, lease.name, 'COUNT', count, 'STREAMS', stream, '>')
        for _, entry in ipairs(read and read[1][2] or {}) do
            add_entry(lease, entry[1], entry[2])
        end
        if not read or #read[1][2] < count then
            return true
        end
        room = room - count
        count = math.min(2 * count, READ_AT_ONCE, room)
    end
    return false
end

-- Opens a lease. Returns its entries, whether it holds a suspect, and, if the stream is drained, the id after
-- which new entries will come. A suspect is taken alone, so that another crash can be blamed on it. Returns
-- nothing if the feeder has to send a heartbeat first.
function operations.take(name, room, takes_suspect)
    local record = machine_record()
    if record.instance ~= string.match(name, '%x+') or record.taken_over then
        return false -- before its next heartbeat, no one could take these entries over
    end

    local lease = {name = name, size = 0, ids = {}, entries = {}}
    local is_suspect = takes_suspect == '1' and claim(lease, SUSPECT, 1) > 0
    local is_drained = not is_suspect and read_new(lease, room - claim(lease, RETURNED, room)) and not lease.is_full

    if #lease.ids > 0 then
        redis.call('HSET', leases_key, name, table.concat(lease.ids, ' '))
    else
        redis.call('XGROUP', 'DELCONSUMER', stream, GROUP, name)
    end
    local last = is_drained and redis.call('XREVRANGE', stream, '+', '-', 'COUNT', 1)[1]
    return {lease.entries, is_suspect and 1 or 0, is_drained and (last and last[1] or '0-0')}
end

local steps = {finish = finish, dead_letter = dead_letter}

function steps.finish_if_held(lease, id, ...)
    if redis.call('XPENDING', stream, GROUP, id, id, 1, lease)[1] then
        finish(id, ...)
    end
end

function steps.give_back(id, lease)
    put_back(id, lease, false)
end

function steps.lose(id, lease)
    put_back(id, lease, true)
end

function steps.amend(lease, ids)
    redis.call('HSET', leases_key, lease, ids)
end

function steps.close(lease)
    release(lease, false)
    redis.call('HDEL', leases_key, lease)
end

-- A machine that still has leases stays listed, so that others take them over if no feeder comes back.
function steps.leave(instance)
    if machine_record().instance == instance and redis.call('HLEN', leases_key) == 0 then
        redis.call('HDEL', machines, machine)
    end
end

-- Runs the steps in ARGV. Each is a name, the number of its arguments, and the arguments.
local function run_steps()
    local at = 3
    while at <= #ARGV do
        local last = at + 1 + ARGV[at + 1]
        steps[ARGV[at]](unpack(ARGV, at + 2, last))
        at = last + 1
    end
    return 0
end

-- Redis does not undo a script that fails. So touch each key now, to fail before any change if one has the
-- wrong type or is forbidden.
redis.call('XLEN', results)
redis.call('XLEN', dead)
redis.call('HLEN', leases_key)

-- A server that is out of memory lets a script continue once it has written something. Feeders must continue,
-- because they free memory, so begin with a write that changes nothing.
redis.call('HDEL', machines, '')
if ARGV[1] == 'run_steps' then
    return run_steps()
end
return operations[ARGV[1]](unpack(ARGV, 3))
