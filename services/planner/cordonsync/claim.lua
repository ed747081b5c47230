-- Starts every script of the syncer, so that nothing comes between these checks
-- and what depends on them.
-- KEYS[1]: the planner's key. KEYS[2]: the hosts that have keys. ARGV[1]: a claim, in JSON.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local claim = cjson.decode(ARGV[1])
local leaseTTL = claim.lease_ttl
local fleet, term, seen, run, evicted, since, why, restarted =
  unpack(redis.call('HMGET', KEYS[1], 'fleet', 'term', 'seen', 'run_id', 'evicted', 'since', 'why', 'restarted'))
seen, since, restarted = tonumber(seen), tonumber(since), tonumber(restarted) or 0

if not seen then
  if claim.yield then return redis.error_reply('VACANT the database is left to the fleet that had it') end
elseif fleet and fleet ~= claim.fleet then
  local silence = now - seen
  -- A fleet that fell silent as this one was recovered is this one, under its former id.
  local former = claim.recovered and silence > leaseTTL / 2 and silence + claim.fence > claim.recovered
  local gone = silence > claim.fence and redis.call('ZCOUNT', KEYS[2], now, '+inf') == 0
  if not (former or gone) then return redis.error_reply('TAKEN the database belongs to fleet ' .. fleet) end
elseif term and tonumber(term) > tonumber(claim.term) and now - seen < claim.fence then
  return redis.error_reply('FENCED a planner of a later term (' .. term .. ') writes here')
end

-- Leases may be missing for work that still runs, until each worker has renewed.
local running = string.match(redis.call('INFO', 'server'), 'run_id:(%x+)')
local evictions = string.match(redis.call('INFO', 'stats'), 'evicted_keys:(%d+)') or '0'
local loss
if not (seen and since and why) then
  loss = 'is new or has lost its data'
elseif run ~= running then
  loss, restarted = 'has restarted or failed over', now
elseif evicted and evicted ~= evictions then
  loss = 'has evicted keys'
end
if loss or now - seen > leaseTTL / 2 or now < since then
  since, why = now, loss or 'was out of touch'
end
redis.call('HSET', KEYS[1], 'fleet', claim.fleet, 'term', claim.term, 'seen', now,
  'run_id', running, 'evicted', evictions, 'since', since, 'why', why, 'restarted', restarted)
local reply = {since = since, why = why, lost = loss ~= nil, doubt = math.max(0, since + leaseTTL - now)}
