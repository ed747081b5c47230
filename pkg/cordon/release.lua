redis.call('ZREM', KEYS[4], ARGV[1])
if redis.call('EXISTS', KEYS[1], KEYS[2]) > 0 then redis.call('PUBLISH', 'drover:leases', KEYS[4]) end
return 1
