-- What a feeder does in Redis. It follows common.lua.
--
-- A *take* is some entries that a machine took together. It is a consumer in the group, a field in that
-- machine's hash of takes, and the key of a batch in its daemon.

local machine, its_takes = ARGV[2], KEYS[5]

local LOSSES_TO_SUSPECT, LOSSES_MAX = 2, 5
local PAYLOAD_SIZE_MAX, TAKE_SIZE_MAX = 16 * 2 ^ 20, 2 * 2 ^ 20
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

local function bury(id, reason)
    local fields = fields_of(id) or {}
    local payload = read_entry(fields)
    if finish(id, 'state', 'failed', 'reason', reason, unpack(payload and {'payload', payload} or {})) then
        local copied = math.min(#fields, VALUES_COPIED_MAX)
        redis.call('XADD', dead, '*', 'id', id, 'reason', reason, unpack(fields, 1, copied))
    end
end

-- An entry's count of deliveries is kept at one more than the times that it was lost.
local function put_back(id, take, lost)
    local pending = redis.call('XPENDING', stream, GROUP, id, id, 1, take)[1]
    local losses = pending and pending[4] - (lost and 0 or 1)
    if not pending then
        return
    elseif losses >= LOSSES_MAX then
        bury(id, 'it was lost ' .. losses .. ' times, with the machine or the daemon that had it')
    else
        local consumer = losses >= LOSSES_TO_SUSPECT and SUSPECT or RETURNED
        redis.call('XCLAIM', stream, GROUP, consumer, 0, id, 'RETRYCOUNT', losses + 1, 'JUSTID')
    end
end

local function dissolve(take, lost)
    for _, pending in ipairs(pending_for(take, ALL)) do
        put_back(pending[1], take, lost)
    end
    redis.call('XGROUP', 'DELCONSUMER', stream, GROUP, take)
end

local function is_forgotten(record, now)
    return now - record.seen > FORGET_AFTER + record.takeover
end

-- Only a feeder that has itself been there all that time can tell that another was silent.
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

-- Here `machine` is not the caller. Its takes stay on record, so that it can still report what it has finished
-- if it comes back.
function operations.take_over(present_for)
    local now, record = milliseconds(), machine_record()
    if not record.seen or not is_overdue(record, now, present_for) then
        return 0
    end
    for _, take in ipairs(redis.call('HKEYS', its_takes)) do
        dissolve(take, true)
    end
    record.held, record.taken_over = 0, true
    redis.call('HSET', machines, machine, cjson.encode(record))
    if is_forgotten(record, now) then
        redis.call('HDEL', machines, machine)
        redis.call('DEL', its_takes)
    end
    return 1
end

-- Renews the machine's claim on all that it has. Returns its takes, each as its name, its ids, those that it
-- still has and whether that is a suspect, and the machines to take over from. Or nothing, if another feeder has
-- taken its name.
function operations.beat(text, is_first, present_for, keep, keep_max)
    local now, record, former = milliseconds(), cjson.decode(text), machine_record().instance
    if former and is_first == '0' and former ~= record.instance then
        return false
    end
    redis.pcall('XGROUP', 'CREATE', stream, GROUP, 0, 'MKSTREAM')
    record.seen = now
    redis.call('HSET', machines, machine, cjson.encode(record))
    redis.call('XTRIM', results, 'MAXLEN', keep_max)
    redis.call('XTRIM', results, 'MINID', string.format('%d', math.max(now - keep, 0)))

    local all, takes = redis.call('HGETALL', its_takes), {}
    for i = 1, #all, 2 do
        local held, is_suspect = {}, 0
        for _, pending in ipairs(pending_for(all[i], ALL)) do
            held[#held + 1] = pending[1]
            is_suspect = pending[4] > LOSSES_TO_SUSPECT and 1 or 0
        end
        takes[#takes + 1] = {all[i], all[i + 1], held, is_suspect}
    end
    return {takes, overdue_machines(now, present_for)}
end

local function add_entry(take, id, fields)
    local payload, detail = read_entry(fields)
    if not payload then
        bury(id, detail)
    elseif take.size > 0 and take.size + #payload > TAKE_SIZE_MAX then
        take.is_full = true
        put_back(id, take.name, false)
    else
        take.size = take.size + #payload
        take.ids[#take.ids + 1] = id
        take.entries[#take.entries + 1] = {id, payload, detail}
    end
end

local function claim(take, consumer, count)
    local found = pending_for(consumer, count)
    for _, pending in ipairs(found) do
        local fields = not take.is_full and fields_of(pending[1])
        if fields then
            redis.call('XCLAIM', stream, GROUP, take.name, 0, pending[1], 'JUSTID')
            add_entry(take, pending[1], fields)
        elseif not take.is_full then
            redis.call('XACK', stream, GROUP, pending[1]) -- someone has deleted it
        end
    end
    return #found
end

-- Few at first, as they may be large. Returns whether the stream has no more.
local function read_new(take, room)
    local count = 1
    while room > 0 and not take.is_full do
        local read = redis.call('XREADGROUP', 'GROUP', GROUP, take.name, 'COUNT', count, 'STREAMS', stream, '>')
        for _, entry in ipairs(read and read[1][2] or {}) do
            add_entry(take, entry[1], entry[2])
        end
        if not read or #read[1][2] < count then
            return true
        end
        room = room - count
        count = math.min(2 * count, READ_AT_ONCE, room)
    end
    return false
end

-- Returns the entries; whether that is one suspect, which is taken alone so that it is known if it kills
-- again; and if there are no more, the id after which new ones will come. Or nothing, if it has to beat first.
function operations.take(name, room, takes_suspect)
    local record = machine_record()
    if record.instance ~= string.match(name, '%x+') or record.taken_over then
        return false -- until its next beat, no one would take over what it took
    end

    local take = {name = name, size = 0, ids = {}, entries = {}}
    local is_suspect = takes_suspect == '1' and claim(take, SUSPECT, 1) > 0
    local is_dry = not is_suspect and read_new(take, room - claim(take, RETURNED, room)) and not take.is_full

    if #take.ids > 0 then
        redis.call('HSET', its_takes, name, table.concat(take.ids, ' '))
    else
        redis.call('XGROUP', 'DELCONSUMER', stream, GROUP, name)
    end
    local last = is_dry and redis.call('XREVRANGE', stream, '+', '-', 'COUNT', 1)[1]
    return {take.entries, is_suspect and 1 or 0, is_dry and (last and last[1] or '0-0')}
end

local steps = {finish = finish, bury = bury}

function steps.finish_if_held(take, id, ...)
    if redis.call('XPENDING', stream, GROUP, id, id, 1, take)[1] then
        finish(id, ...)
    end
end

function steps.give_back(id, take)
    put_back(id, take, false)
end

function steps.lose(id, take)
    put_back(id, take, true)
end

function steps.amend(take, ids)
    redis.call('HSET', its_takes, take, ids)
end

function steps.close(take)
    dissolve(take, false)
    redis.call('HDEL', its_takes, take)
end

-- A machine that still has takes stays listed, so that others take them over if no feeder comes back.
function steps.leave(instance)
    if machine_record().instance == instance and redis.call('HLEN', its_takes) == 0 then
        redis.call('HDEL', machines, machine)
    end
end

-- Each step is its name, the number of its arguments, and those.
local function settle()
    local at = 3
    while at <= #ARGV do
        local last = at + 1 + ARGV[at + 1]
        steps[ARGV[at]](unpack(ARGV, at + 2, last))
        at = last + 1
    end
    return 0
end

-- A script that fails is not undone, so a key of the wrong type, or one that is forbidden, has to fail it now.
redis.call('XLEN', results)
redis.call('XLEN', dead)
redis.call('HLEN', its_takes)

-- A server that is out of memory lets a script go on once it has written, and it is feeders that make room.
redis.call('HDEL', machines, '')
if ARGV[1] == 'settle' then
    return settle()
end
return operations[ARGV[1]](unpack(ARGV, 3))
