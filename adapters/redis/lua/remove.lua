-- Spares a record that a successor has taken over.
local service, id, owner = unpack(ARGV, 4)
local current = field(state, 'owner:' .. member(service, id))
if current == owner or current == '' then
  drop(service, id)
end
return 1
