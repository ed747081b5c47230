-- Makes one host's keys match, then counts the leases of its watched instances.
-- KEYS[2]: what planners wrote for the host. ARGV[4]: an order, in JSON.
local order = cjson.decode(ARGV[4])

local unwanted = order.written or {}
local listed = redis.pcall('HGETALL', KEYS[2])
for i = 1, #listed, 2 do unwanted[listed[i]] = listed[i + 1] end
redis.call('DEL', KEYS[2])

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
  redis.call('HSET', KEYS[2], entry.key, entry.value)
  unwanted[entry.key] = nil
end
if not forever then redis.call('PEXPIRE', KEYS[2], longest) end

-- A key is ours only while it holds what a planner put there.
for key, value in pairs(unwanted) do
  if redis.pcall('GET', key) == value then redis.call('DEL', key) end
end

for i, watch in ipairs(order.watches or {}) do
  local count = {}
  if type(redis.pcall('ZREMRANGEBYSCORE', watch.leases, '-inf', now)) == 'number' then
    count.held = redis.call('ZCARD', watch.leases)
    local first = redis.call('ZRANGEBYSCORE', watch.leases, '-inf', now + leaseTTL, 'WITHSCORES', 'LIMIT', 0, 1)
    count.expiry = first[2] and math.ceil(first[2] - now) or leaseTTL
  else
    count.unreadable = true
  end
  -- A bar that is written again may have been gone, and let work in. It keeps more
  -- out at once, but hosts stop nothing on it until it is sound.
  local sound = watch.bar and count.held == 0 and reply.doubt == 0
  if sound or watch.was_barred then
    redis.call('SET', watch.barred, sound and 'sound' or 'doubted', 'EX', 30 * 24 * 3600)
  end
  count.barred = redis.call('EXISTS', watch.barred) == 1
  reply.counts = reply.counts or {}
  reply.counts[i] = count
end
