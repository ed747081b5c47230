-- Starts every script of the syncer, so that nothing comes between these checks
-- and what depends on them.
-- KEYS[1]: the planner's key. ARGV: the term, then the lease TTL and the fence in ms.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local leaseTTL, fence = tonumber(ARGV[2]), tonumber(ARGV[3])
local term, seen, run, since, why = unpack(redis.call('HMGET', KEYS[1], 'term', 'seen', 'run_id', 'since', 'why'))
seen, since = tonumber(seen), tonumber(since)

if term and seen and tonumber(term) > tonumber(ARGV[1]) and now - seen < fence then
  return redis.error_reply('FENCED a planner of a later term (' .. term .. ') writes here')
end

-- Leases may be missing for work that still runs, until each worker has renewed.
local running = string.match(redis.call('INFO', 'server'), 'run_id:(%x+)')
if not (seen and since and why) then
  since, why = now, 'is new or has lost its data'
elseif run ~= running then
  since, why = now, 'has restarted or failed over'
elseif now - seen > leaseTTL / 2 or now < since then
  since, why = now, 'was out of touch'
end
redis.call('HSET', KEYS[1], 'term', ARGV[1], 'seen', now, 'run_id', running, 'since', since, 'why', why)
local reply = {since = since, why = why, doubt = math.max(0, since + leaseTTL - now)}
