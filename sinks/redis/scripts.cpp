#include "sinks/redis/scripts.h"

#include <fmt/core.h>

namespace sinks::redis::scripts {
namespace {

constexpr std::string_view kFence = R"lua(
local call, state = redis.call, KEYS[1]
local claim = call('HMGET', state, 'claim', 'revision')
if claim[1] ~= ARGV[1] or claim[2] ~= ARGV[2] then return redis.error_reply('UNCLAIMED state') end
local function need(command, key, ...)
  if redis.acl_check_cmd and not redis.acl_check_cmd(command, key, ...) then
    error(redis.error_reply('NOPERM the user may not run ' .. command .. ' on ' .. key))
  end
end
need('HINCRBY', state, 'revision', 1)
local function finish(result)
  call('HINCRBY', state, 'revision', 1)
  return result
end
)lua";

constexpr std::string_view kRows = R"lua(
local names, serial, limit, replaces, ops = KEYS[2], ARGV[5], ARGV[6], ARGV[7] == '1', ARGV[8]
local count, own, byte, sub = #ops, serial .. '=', string.byte, string.sub
local INSERT, PUT, REMOVE = byte('ipr', 1, 3)
if call('EXISTS', names) == 0 then return redis.error_reply('GONE names') end
need('HSET', state, ARGV[3], ARGV[4])
need('HSET', names, '', '')
local function finish_rows(rejected)
  call('HSET', state, ARGV[3], ARGV[4])
  return finish(rejected)
end
local function call_on_names(command, list)
  if #list > 0 then call(command, names, unpack(list)) end
end
)lua";

}  // namespace

std::string_view claim() {
  return R"lua(
local format = redis.call('HGET', KEYS[1], 'format')
if not format or format == ARGV[2] then
  redis.call('HSET', KEYS[1], 'format', ARGV[2], 'claim', ARGV[1], 'revision', 0)
end
return redis.call('HGETALL', KEYS[1])
)lua";
}

std::string_view commit() {
  static const std::string kText = fmt::format("{}{}", kFence, R"lua(
for i = 2, #KEYS do
  if call('EXISTS', KEYS[i]) == 0 then return redis.error_reply('GONE key') end
end
for _, run in ipairs({need, call}) do
  local at = 3
  while at <= #ARGV do
    local last = at + tonumber(ARGV[at])
    run(unpack(ARGV, at + 1, last))
    at = last + 1
  end
end
return finish(0)
)lua");
  return kText;
}

std::string_view sweep() {
  static const std::string kText = fmt::format("{}{}", kFence, R"lua(
local page = call('HSCAN', KEYS[2], ARGV[3], 'COUNT', 500)
local found, lowest = page[2], tonumber(ARGV[4])
need('HDEL', KEYS[2], '')
local function is_owned_elsewhere(name)
  for i = 3, #KEYS do
    if string.find(call('HGET', KEYS[i], name) or '', '^%d+=') then return true end
  end
end
for i = 1, #found, 2 do
  local serial, flag = string.match(found[i + 1], '^(%d+)(%D)')
  if serial and tonumber(serial) < lowest then
    if flag ~= '!' and not is_owned_elsewhere(found[i]) then call('UNLINK', found[i]) end
    call('HDEL', KEYS[2], found[i])
  end
end
return finish(page[1])
)lua");
  return kText;
}

// The rows are first applied to tables of Lua's, and those are then written with a few commands.
std::string_view set() {
  static const std::string kText = fmt::format("{}{}{}", kFence, kRows, R"lua(
local FOREIGN, CROWDED, MAX_WAITING = 1, 2, 16
local has_ids, refused = #ARGV - 8 > count, serial .. '!'
local stored

-- Most calls only put rows, and either none has a key yet or all have one of this copy's.
if not has_ids and limit == '0' and not string.find(ops, '[ra]') then
  local KEYS, ARGV, list = KEYS, ARGV, {}
  for i = 1, count do list[2 * i - 1], list[2 * i] = KEYS[i + 2], ARGV[8 + i] end
  if not string.find(ops, 'p', 1, true) and call('MSETNX', unpack(list)) == 1 then
    for i = 2, 2 * count, 2 do list[i] = own end
    call('HSET', names, unpack(list))
    return finish_rows({})
  end
  stored = call('HMGET', names, unpack(KEYS, 3))
  local at = 1
  while stored[at] == own do at = at + 1 end
  if at > count then
    call('MSET', unpack(list))
    return finish_rows({})
  end
end

stored = stored or call('HMGET', names, unpack(KEYS, 3))
local entries, values, taken, rejected = {}, {}, {}, {}
local sets, unlinks, hsets, hdels = {}, {}, {}, {}

local unknown, unknown_count = {}, 0
for i = 1, count do
  local name, entry = KEYS[i + 2], stored[i]
  entries[name] = entry
  if not entry or (entry ~= own and not string.find(entry, '^%d+=')) then
    unknown_count = unknown_count + 1
    unknown[unknown_count] = name
  end
end
if unknown_count > 0 and not replaces and call('EXISTS', unpack(unknown)) > 0 then
  for _, name in ipairs(unknown) do taken[name] = call('EXISTS', name) == 1 end
end

-- A deferred constraint lets rows share a name until their transaction ends. All but the first wait for it.
local queues = {}
local function queue_of(name)
  if not queues[name] then
    local text = call('HGET', names, '\0' .. name)
    local is_current = text and sub(text, 1, #refused) == refused
    queues[name] = is_current and cmsgpack.unpack(sub(text, #refused + 1)) or {rows = {}, size = 0}
    queues[name].is_stored = text and true
  end
  return queues[name]
end
local function set_waiting(queue, entry, value)
  queue.size = queue.size + (value and 1 or 0) - (queue.rows[entry] and 1 or 0)
  queue.rows[entry] = value
end
local function reject(i, why)
  rejected[#rejected + 1] = i - 1
  rejected[#rejected + 1] = why
end

for i = 1, count do
  local name, op = KEYS[i + 2], byte(ops, i)
  local entry, mine, value = entries[name], own, ARGV[8 + i]
  if has_ids then value, mine = ARGV[7 + 2 * i], own .. ARGV[8 + 2 * i] end
  local is_held = has_ids and entry and entry ~= mine and sub(entry, 1, #own) == own
  if op == PUT or op == INSERT then
    if taken[name] then
      entries[name] = refused
      reject(i, FOREIGN)
    elseif not is_held then
      entries[name], values[name] = mine, value
    else
      local queue = queue_of(name)
      if queue.size < MAX_WAITING or queue.rows[mine] then
        set_waiting(queue, mine, value)
      else
        queue.has_overflowed = true
        reject(i, CROWDED)
      end
    end
  elseif op == REMOVE then
    if is_held then
      set_waiting(queue_of(name), mine, nil)
    elseif entry then
      entries[name] = false
      if not string.find(entry, '^%d+!') then values[name] = false end
      local heir, heir_value
      if has_ids then heir, heir_value = next(queue_of(name).rows) end
      if heir then
        entries[name], values[name] = heir, heir_value
        set_waiting(queues[name], heir, nil)
      end
    end
  elseif entry == refused then
    reject(i, FOREIGN)
  elseif has_ids and entry ~= mine and queue_of(name).has_overflowed and not queues[name].rows[mine] then
    reject(i, CROWDED)
  end
end

local set_size, hset_size = 0, 0
for i = 1, count do
  local name = KEYS[i + 2]
  local entry, value = entries[name], values[name]
  if value then
    sets[set_size + 1], sets[set_size + 2], set_size = name, value, set_size + 2
  elseif value == false then
    unlinks[#unlinks + 1] = name
  end
  if entry ~= stored[i] then
    if entry then
      hsets[hset_size + 1], hsets[hset_size + 2], hset_size = name, entry, hset_size + 2
    else
      hdels[#hdels + 1] = name
    end
  end
  values[name] = nil
end
for name, queue in pairs(queues) do
  if queue.size > 0 or queue.has_overflowed then
    hsets[hset_size + 1], hsets[hset_size + 2], hset_size = '\0' .. name, refused .. cmsgpack.pack(queue), hset_size + 2
  elseif queue.is_stored then
    hdels[#hdels + 1] = '\0' .. name
  end
end

need(limit == '0' and 'MSET' or 'SET', KEYS[3], '')
need('UNLINK', KEYS[3])
need('HDEL', names, '')
call_on_names('HSET', hsets)
if limit ~= '0' then
  for i = 1, set_size, 2 do call('SET', sets[i], sets[i + 1], 'PX', limit) end
elseif set_size > 0 then
  call('MSET', unpack(sets))
end
if #unlinks > 0 then call('UNLINK', unpack(unlinks)) end
call_on_names('HDEL', hdels)
return finish_rows(rejected)
)lua");
  return kText;
}

// The keys go first. A server that is full accepts that, and then all the rest.
std::string_view invalidate() {
  static const std::string kText = fmt::format("{}{}{}", kFence, kRows, R"lua(
local stored = call('HMGET', names, unpack(KEYS, 3))
local single, shared, entries, hsets, hdels = serial .. '~', serial .. '*', {}, {}, {}
for i = 1, count do entries[KEYS[i + 2]] = stored[i] end
for i = 1, count do
  local name, mine = KEYS[i + 2], single .. ARGV[8 + i]
  local entry = entries[name]
  local is_held = entry and entry ~= mine and (entry == shared or sub(entry, 1, #single) == single)
  if byte(ops, i) ~= REMOVE then
    entries[name] = is_held and shared or mine
  elseif not is_held then
    entries[name] = false
  end
end
for i = 1, count do
  local name = KEYS[i + 2]
  local entry = entries[name]
  if entry and entry ~= stored[i] then
    hsets[#hsets + 1] = name
    hsets[#hsets + 1] = entry
  elseif entry ~= stored[i] then
    hdels[#hdels + 1] = name
  end
end
need('HDEL', names, '')
call('UNLINK', unpack(KEYS, 3))
call_on_names('HSET', hsets)
call_on_names('HDEL', hdels)
return finish_rows({})
)lua");
  return kText;
}

std::string_view append() {
  static const std::string kText = fmt::format("{}{}{}", kFence, kRows, R"lua(
local stream = KEYS[3]
local has_begun = call('HEXISTS', state, ARGV[3]) == 1
if has_begun and call('EXISTS', stream) == 0 then return redis.error_reply('GONE stream') end
if limit ~= '0' then need('XTRIM', stream, 'MAXLEN', limit) end
if not has_begun then
  local kind = call('TYPE', stream).ok
  local is_free = kind == 'none' or (kind == 'stream' and call('HEXISTS', names, stream) == 1)
  if not is_free and not replaces then return redis.error_reply('TAKEN key ' .. stream) end
  need('XADD', stream, '*', '', '')
  if kind ~= 'none' and kind ~= 'stream' then call('UNLINK', stream) end
  call('XADD', stream, '*', 'op', 'reset')
  call('HSET', names, stream, own)
end
for at = 9, #ARGV, 4 do
  if ARGV[at + 2] == '' then
    call('XADD', stream, '*', 'op', ARGV[at], 'key', ARGV[at + 1], 'position', ARGV[at + 3])
  else
    call('XADD', stream, '*', 'op', ARGV[at], 'key', ARGV[at + 1], 'row', ARGV[at + 2], 'position', ARGV[at + 3])
  end
end
if limit ~= '0' then call('XTRIM', stream, 'MAXLEN', '~', limit) end
return finish_rows({})
)lua");
  return kText;
}

std::string_view denied() {
  return R"lua(
if not redis.acl_check_cmd then return false end
local rest = {HGET = {''}, HMGET = {''}, HEXISTS = {''}, HDEL = {''}, HSET = {'', ''}, HINCRBY = {'', 1}, HSCAN = {0},
              SADD = {''}, SREM = {''}, SET = {''}, MSET = {''}, MSETNX = {''},
              XADD = {'*', '', ''}, XTRIM = {'MAXLEN', 0}}
local denied = {}
for i = 1, #ARGV, 2 do
  if not redis.acl_check_cmd(ARGV[i], ARGV[i + 1], unpack(rest[ARGV[i]] or {})) then
    denied[#denied + 1] = (i - 1) / 2
  end
end
return denied
)lua";
}

}  // namespace sinks::redis::scripts
