-- Returns the epoch, the time and the version, then the ID, record and override of each live instance.
local service = ARGV[4]
local reply = {field(state, 'epoch'), string.format('%.0f', now), field(state, 'version:' .. service)}
local stored = redis.call('HGETALL', records(service))
for i = 1, #stored, 2 do
  if alive(service, stored[i]) then
    table.insert(reply, stored[i])
    table.insert(reply, stored[i + 1])
    table.insert(reply, field(overrides(service), stored[i]))
  end
end
return reply
