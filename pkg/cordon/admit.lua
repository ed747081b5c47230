if redis.call('EXISTS', KEYS[1], KEYS[2], KEYS[3]) > 0 then return 0 end
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZADD', KEYS[4], now + math.min(tonumber(ARGV[2]), 15000), ARGV[1])
redis.call('EXPIRE', KEYS[4], 30 * 24 * 3600)
return 1
