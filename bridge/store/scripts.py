"""The Lua that makes each change to Redis atomic.

Beside its values, a space has two sorted sets of their keys: by order of writing, for `latest`,
and by expiry. Each write drops more expired keys than it adds, so both follow the live values.
"""

PRELUDE = """
local order, expiries, key = KEYS[1], KEYS[2], KEYS[3]

local function forget(name)
  redis.call('ZREM', order, name)
  redis.call('ZREM', expiries, name)
end

local function write(key, value, ttl_ms)
  local time = redis.call('TIME')
  local now_ms = time[1] * 1000 + math.floor(time[2] / 1000)
  if ttl_ms == '' then
    redis.call('SET', key, value)
    redis.call('ZREM', expiries, key)
  else
    redis.call('SET', key, value, 'PXAT', now_ms + ttl_ms)
    redis.call('ZADD', expiries, now_ms + ttl_ms, key)
  end
  local newest = redis.call('ZRANGE', order, -1, -1, 'WITHSCORES')[2] or 0
  redis.call('ZADD', order, newest + 1, key)
  for _, name in ipairs(redis.call('ZRANGE', expiries, 0, now_ms - 1, 'BYSCORE', 'LIMIT', 0, 8)) do
    forget(name)
  end
end
"""

PUT = PRELUDE + "for n = 3, #KEYS do write(KEYS[n], ARGV[n - 1], ARGV[1]) end"

# Without a third argument, the key must be absent.
SWAP = f"""{PRELUDE}
if redis.call('GET', key) ~= (ARGV[3] or false) then return 0 end
write(key, ARGV[1], ARGV[2])
return 1
"""

TAKE = f"""{PRELUDE}
forget(key)
return redis.call('GETDEL', key)
"""

# Gives nil after clearing 1,000 dead keys, to be run again, so that it never holds Redis for long.
LATEST = f"""{PRELUDE}
local values, dead = {{}}, 0
while #values < tonumber(ARGV[1]) do
  local name = redis.call('ZRANGE', order, -1 - #values, -1 - #values)[1]
  if not name then break end
  local value = redis.call('GET', name)
  if value then
    table.insert(values, value)
  else
    forget(name)
    dead = dead + 1
    if dead == 1000 then return false end
  end
end
return values
"""
