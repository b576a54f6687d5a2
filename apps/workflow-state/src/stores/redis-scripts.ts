/** Every script gets these keys, in this order. They share a hash tag, and so a cluster slot. */
export const KEY_NAMES = ['entries', 'payloads', 'due', 'pauses', 'totals'] as const;

/**
 * `entries` and `payloads` are hashes by id; `due` orders ids by their next sweep and `pauses` by age.
 * ARGV[1] is the time, or empty for Redis's own clock, on which all replicas agree. ARGV[2] is JSON.
 * A script that fails keeps its earlier writes, so each checks everything before it writes.
 */
const PRELUDE = `
local entries, payloads, due, pauses, totals = unpack(KEYS)
local now = tonumber(ARGV[1])
if not now then
  local time = redis.call('TIME')
  now = time[1] * 1000 + math.floor(time[2] / 1000)
end
local args = cjson.decode(ARGV[2])

local function load(id)
  local text = redis.call('HGET', entries, id)
  return text and cjson.decode(text)
end
local function used() return tonumber(redis.call('HGET', totals, 'bytes') or 0) end
local function charge(bytes) if bytes ~= 0 then redis.call('HINCRBY', totals, 'bytes', bytes) end end
local function held(entry) return entry.bytes + (entry.reserved or 0) end
local function isClaimed(entry) return entry.lease_until ~= nil and entry.lease_until > now end
local function isLive(entry) return entry and (entry.expires > now or isClaimed(entry)) end
local function isHolder(entry) return entry and entry.token == args.token and isClaimed(entry) end

local function save(id, entry)
  redis.call('HSET', entries, id, cjson.encode(entry))
  redis.call('ZADD', due, entry.lease_until or entry.expires, id)
end
local function add(pause, state)
  redis.call('HSET', payloads, pause.id, state)
  save(pause.id, { label = pause.label, tenant = pause.tenant, bytes = pause.bytes, created = now, expires = now + pause.ttl })
  redis.call('ZADD', pauses, now, pause.id)
  charge(pause.bytes)
end
local function unclaim(id, entry)
  charge(-entry.reserved)
  entry.token, entry.lease_until, entry.reserved = nil, nil, nil
  save(id, entry)
end
local function remove(id, entry)
  redis.call('HDEL', entries, id)
  redis.call('HDEL', payloads, id)
  redis.call('ZREM', due, id)
  redis.call('ZREM', pauses, id)
  charge(-held(entry))
end
local function summary(id, entry)
  return { id, entry.label, entry.bytes, entry.created, entry.expires, isClaimed(entry) and 1 or 0 }
end
`;

const BODIES = {
  identity: `
redis.call('HSETNX', totals, 'identity', args.candidate)
return redis.call('HGET', totals, 'identity')`,

  create: `
if redis.call('HEXISTS', entries, args.pause.id) == 1 then return 'stored' end
local count = redis.call('ZCARD', pauses)
if count >= args.max_entries or used() + count * args.headroom + args.pause.bytes > args.budget then return 'full' end
add(args.pause, ARGV[3])
return 'stored'`,

  peek: `
local entry = load(args.id)
return isLive(entry) and entry.tenant == args.tenant and entry.label`,

  claim: `
local entry = load(args.id)
if not isLive(entry) or entry.tenant ~= args.tenant then return { 'not_found' } end
if entry.digest == args.digest then return { 'replayed', redis.call('HGET', payloads, args.id) } end
if entry.digest then return { 'conflict' } end
if isClaimed(entry) and entry.token ~= args.token then return { 'busy' } end
local before = entry.reserved or 0
entry.reserved = math.max(0, math.min(args.reserve, args.budget - used() + before))
entry.token, entry.lease_until = args.token, now + args.lease
save(args.id, entry)
charge(entry.reserved - before)
return { 'claimed', redis.call('HGET', payloads, args.id) }`,

  renew: `
local entry = load(args.id)
if not isHolder(entry) then return 0 end
entry.lease_until = now + args.lease
save(args.id, entry)
return 1`,

  release: `
local entry = load(args.id)
if entry and entry.lease_until and entry.token == args.token then unclaim(args.id, entry) end`,

  settle: `
local entry = load(args.id)
if entry and entry.digest and entry.token == args.token then return 'stored' end
if not isHolder(entry) then return 'lost' end
local change = args.bytes - held(entry)
local growth = change + (args.next and args.next.bytes or 0)
if growth > 0 and used() + growth > args.budget then return 'full' end
redis.call('HSET', payloads, args.id, ARGV[3])
entry.digest, entry.bytes, entry.expires = args.digest, args.bytes, now + args.ttl
entry.lease_until, entry.reserved = nil, nil
save(args.id, entry)
redis.call('ZREM', pauses, args.id)
charge(change)
if args.next then add(args.next, ARGV[4]) end
return 'stored'`,

  delete: `
local entry = load(args.id)
if not isLive(entry) or entry.digest then return false end
remove(args.id, entry)
return summary(args.id, entry)`,

  list: `
local page = {}
for index, id in ipairs(redis.call('ZRANGE', pauses, args.offset, args.offset + args.limit - 1)) do
  page[index] = summary(id, load(id))
end
return page`,

  sweep: `
local ids, expired = redis.call('ZRANGEBYSCORE', due, '-inf', now, 'LIMIT', 0, args.limit), {}
for _, id in ipairs(ids) do
  local entry = load(id)
  if entry.expires > now then
    unclaim(id, entry)
  else
    remove(id, entry)
    if not entry.digest then expired[#expired + 1] = summary(id, entry) end
  end
end
return { #ids, expired }`,

  usage: `
local count = redis.call('ZCARD', pauses)
return { count, redis.call('HLEN', entries) - count, used() }`,

  clear: `
redis.call('UNLINK', entries, payloads, due, pauses)
redis.call('HDEL', totals, 'bytes')`,
};

export type ScriptName = keyof typeof BODIES;
export const SCRIPTS = Object.entries(BODIES).map(([name, body]) => ({ name, lua: PRELUDE + body }));
