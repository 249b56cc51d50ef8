-- Returns the epoch, the time and the version, then the ID, record and override of each instance.
-- The record is empty if its lease has run out.
local service = ARGV[4]
local reply = {field(state, 'epoch'), string.format('%.0f', now), field(state, 'version:' .. service)}
local stored = redis.call('HGETALL', records(service))
for i = 1, #stored, 2 do
  table.insert(reply, stored[i])
  table.insert(reply, alive(service, stored[i]) and stored[i + 1] or '')
  table.insert(reply, field(overrides(service), stored[i]))
end
return reply
