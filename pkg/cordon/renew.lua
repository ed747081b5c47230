local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZREMRANGEBYSCORE', KEYS[4], '-inf', now)
local restored = redis.call('ZADD', KEYS[4], now + math.min(tonumber(ARGV[2]), 15000), ARGV[1])
redis.call('PEXPIRE', KEYS[4], 15000)
if restored > 0 then redis.call('PUBLISH', 'drover:leases', KEYS[4]) end
return 1
