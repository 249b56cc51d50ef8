-- Runs before every script. The server's clock is the only one that counts.
local prefix, channels, fresh_epoch = ARGV[1], ARGV[2], ARGV[3]
local state, leases = prefix .. 'state', prefix .. 'leases'
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function field(key, name) return redis.call('HGET', key, name) or '' end
local function records(service) return prefix .. 'instances:' .. service end
local function overrides(service) return prefix .. 'overrides:' .. service end
local function member(service, id) return service .. '/' .. id end

local function alive(service, id)
  return tonumber(redis.call('ZSCORE', leases, member(service, id)) or 0) > now
end

-- announce tells watchers how an instance stands, under the service's next version.
local function announce(service, id, expired)
  local record = alive(service, id) and field(records(service), id) or ''
  local override = field(overrides(service), id)
  if record == '' or override == '' then
    redis.call('HDEL', state, 'announced:' .. member(service, id))
  else
    redis.call('HSET', state, 'announced:' .. member(service, id), override)
  end
  redis.call('HSETNX', state, 'epoch', fresh_epoch)
  redis.call('HINCRBY', state, 'changes', 1)
  redis.call('PUBLISH', channels .. service, cjson.encode({
    epoch = field(state, 'epoch'), now = now, version = redis.call('HINCRBY', state, 'version:' .. service, 1),
    id = id, record = record, override = override, expired = expired,
  }))
end

local function drop(service, id, expired)
  redis.call('ZREM', leases, member(service, id))
  redis.call('HDEL', records(service), id)
  redis.call('HDEL', state, 'owner:' .. member(service, id))
  announce(service, id, expired)
end

