-- Returns 0 if the override is no longer the one that was read.
local service, id, before, after = unpack(ARGV, 4)
if field(overrides(service), id) ~= before then
  return 0
end
if after == '' then
  redis.call('HDEL', overrides(service), id)
else
  redis.call('HSET', overrides(service), id, after)
end
announce(service, id)
return 1
