local reply, seen = {}, {}
for _, live in ipairs(redis.call('ZRANGEBYSCORE', leases, now + 1, '+inf')) do
  local service = string.match(live, '^([^/]+)/')
  if service and not seen[service] then
    seen[service] = true
    table.insert(reply, service)
  end
end
return reply
