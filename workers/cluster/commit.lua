-- Store a partition's changes and its new offset, if the owner and the old offset are as expected.
-- KEYS: state, peers. ARGV: owner, old offset, new offset, and the lengths of the first two of the
-- three lists that follow: peer ids and values, state fields and values, cells to delete.
-- Returns 1 if the changes are stored and 0 if they are refused.
local state, peers = KEYS[1], KEYS[2]
local owner, old, new = ARGV[1], ARGV[2], ARGV[3]

local found = redis.call('HMGET', state, '#owner', '#offset', '#peers')
if found[1] ~= owner or tonumber(found[3]) ~= redis.call('HLEN', peers) then return 0 end
-- The reply to this very commit was lost, and the client has sent it again.
if found[2] == new then return 1 end
if found[2] ~= old then return 0 end

-- unpack fails at about 8,000 values.
local function in_pieces(command, key, first, last)
  for start = first, last, 2000 do
    redis.call(command, key, unpack(ARGV, start, math.min(start + 1999, last)))
  end
end

-- A Redis that is out of memory refuses this first write, and none after it. Any later error
-- keeps the writes so far, so until the last line the state is marked as unusable.
redis.call('HSET', state, '#offset', -1)
local peers_end = 5 + tonumber(ARGV[4])
local fields_end = peers_end + tonumber(ARGV[5])
in_pieces('HSET', peers, 6, peers_end)
in_pieces('HSET', state, peers_end + 1, fields_end)
in_pieces('HDEL', state, fields_end + 1, #ARGV)
redis.call('HSET', state, '#peers', redis.call('HLEN', peers), '#offset', new)
return 1
