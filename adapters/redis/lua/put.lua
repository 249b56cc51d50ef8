local service, id, record, ttl, owner = unpack(ARGV, 4)
-- The same record again needs no memory, so it is let through as a renewal is.
if field(records(service), id) == record then
  redis.call('ZREM', leases, member(service, id))
end
redis.call('HSET', records(service), id, record)
redis.call('ZADD', leases, now + ttl, member(service, id))
redis.call('HSET', state, 'owner:' .. member(service, id), owner)
announce(service, id)
return 1
