-- Makes one host's keys match, then counts the leases of its watched instances.
-- KEYS[3]: what planners wrote for the host. ARGV[2]: an order, in JSON.
local order = cjson.decode(ARGV[2])

local unwanted = order.written or {}
local listed = redis.pcall('HGETALL', KEYS[3])
for i = 1, #listed, 2 do unwanted[listed[i]] = listed[i + 1] end
redis.call('DEL', KEYS[3])

local longest, forever = 0, false
for _, entry in ipairs(order.entries or {}) do
  if redis.call('EXISTS', entry.key) == 0 then
    reply.missing = reply.missing or {}
    table.insert(reply.missing, entry.key)
  end
  redis.call('SET', entry.key, entry.value)
  if entry.ttl then
    redis.call('PEXPIRE', entry.key, entry.ttl)
    if tonumber(entry.ttl) > tonumber(longest) then longest = entry.ttl end
  else
    forever = true
  end
  redis.call('HSET', KEYS[3], entry.key, entry.value)
  unwanted[entry.key] = nil
end
if not forever then redis.call('PEXPIRE', KEYS[3], longest) end
if order.entries then
  redis.call('ZADD', KEYS[2], forever and '+inf' or now + longest, KEYS[3])
else
  redis.call('ZREM', KEYS[2], KEYS[3])
end

-- A key is ours only while it holds what a planner put there.
for key, value in pairs(unwanted) do
  if redis.pcall('GET', key) == value then redis.call('DEL', key) end
end

for i, watch in ipairs(order.watches or {}) do
  local count = {}
  -- A Redis that restarts may load a copy with leases that have since been released.
  -- Those that nobody has renewed are dropped, which is why the planner reports a restart.
  if type(redis.pcall('ZREMRANGEBYSCORE', watch.leases, '-inf', math.min(now, restarted + leaseTTL))) == 'number' then
    count.expired = redis.call('ZCOUNT', watch.leases, '-inf', now)
    count.held = redis.call('ZCARD', watch.leases) - count.expired
    local first = redis.call('ZRANGEBYSCORE', watch.leases, now + 1, now + leaseTTL, 'WITHSCORES', 'LIMIT', 0, 1)
    count.expiry = first[2] and math.ceil(first[2] - now) or leaseTTL
  else
    count.unreadable = true
  end
  -- A bar that is written again may have been gone, and let work in. It keeps more
  -- out at once, but hosts stop nothing on it until it is sound.
  local sound = watch.bar and count.held == 0 and count.expired == 0 and reply.doubt == 0
  if sound or watch.was_barred then
    redis.call('SET', watch.barred, sound and 'sound' or 'doubted', 'EX', 30 * 24 * 3600)
  end
  count.barred = redis.call('EXISTS', watch.barred) == 1
  reply.counts = reply.counts or {}
  reply.counts[i] = count
end
