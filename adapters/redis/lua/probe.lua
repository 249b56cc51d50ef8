-- Returns the epoch, the time and the count of changes, then the leases that ran out since the given time.
local since = ARGV[4] == '' and now or ARGV[4] + 1
local reply = {field(state, 'epoch'), string.format('%.0f', now), field(state, 'changes')}
for _, expired in ipairs(redis.call('ZRANGEBYSCORE', leases, since, now)) do
  table.insert(reply, expired)
end
return reply
