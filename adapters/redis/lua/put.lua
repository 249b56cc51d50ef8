local service, id, record, ttl, owner = unpack(ARGV, 4)
redis.call('HSET', records(service), id, record)
redis.call('ZADD', leases, now + ttl, member(service, id))
redis.call('HSET', state, 'owner:' .. member(service, id), owner)
announce(service, id)
return 1
