-- Returns 0 if the record must be written again.
local service, id, record, ttl = unpack(ARGV, 4)
if not alive(service, id) or field(records(service), id) ~= record or field(state, 'epoch') == '' then
  return 0
end
-- A server that is out of memory refuses a ZADD, unless the script has already written.
redis.call('ZREM', leases, member(service, id))
redis.call('ZADD', leases, now + ttl, member(service, id))

-- An override that was edited by hand has not been announced.
if field(overrides(service), id) ~= field(state, 'announced:' .. member(service, id)) then
  announce(service, id)
end

-- Owners clear away the dead, so that callers need no right to write.
for _, expired in ipairs(redis.call('ZRANGEBYSCORE', leases, '-inf', now, 'LIMIT', 0, 100)) do
  local its_service, its_id = string.match(expired, '^([^/]+)/(.+)$')
  if its_service then
    drop(its_service, its_id, true)
  else
    redis.call('ZREM', leases, expired)
  end
end
return 1
