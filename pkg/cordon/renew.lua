local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local expiry = tonumber(redis.call('ZSCORE', KEYS[4], ARGV[1]) or 0)
redis.call('ZADD', KEYS[4], now + math.min(tonumber(ARGV[2]), 15000), ARGV[1])
redis.call('EXPIRE', KEYS[4], 30 * 24 * 3600)
if expiry <= now then redis.call('PUBLISH', 'drover:leases', KEYS[4]) end
return 1
