-- wrk's requests. No two are the same. Arguments: the scenario, and a word unique to this run.
local CONVERSATIONS, TURNS, HISTORY_MESSAGES = 32, 50, 94
local scenario, run, history
local count, conversations = 0, {}

-- Prose and code with an escape every 40 bytes or so, as in an agent's tool results.
local function text(bytes)
  local words = { "the", "request", "cache", "return", "function", "worker", "const", "value", "if", "(", ");", "=",
    "because", "engine", "of", "a", "file", "test", "{", "}", "config", "\\n", '\\"name\\"', "\\n  " }
  local parts, size = {}, 0
  while size < bytes do
    parts[#parts + 1] = words[math.random(#words)]
    size = size + #parts[#parts] + 1
  end
  return table.concat(parts, " ")
end

local function message(role, content)
  return '{"role":"' .. role .. '","content":"' .. content .. '"}'
end

local function opening()
  return message("system", "Session " .. run .. count) .. history
end

local function next_turn()
  local slot = count % CONVERSATIONS
  local conversation = conversations[slot]
  if not conversation or conversation.turns >= TURNS then
    conversation = { turns = 0, messages = opening() }
    conversations[slot] = conversation
  end
  conversation.turns = conversation.turns + 1
  conversation.messages = conversation.messages .. "," .. message("assistant", text(170)) .. ","
    .. message("user", count .. text(170))
  return conversation.messages
end

function init(args)
  scenario, run = args[1], args[2]
  local parts = {}
  for index = 1, HISTORY_MESSAGES do
    parts[index] = "," .. message(index % 2 == 1 and "user" or "assistant", text(2000))
  end
  history = table.concat(parts)
  wrk.headers["Content-Type"] = "application/json"
end

function request()
  count = count + 1
  local messages
  if scenario == "growing" then
    messages = next_turn()
  elseif scenario == "new" then
    messages = opening() .. "," .. message("user", text(10000))
  else
    messages = message("user", "Question " .. run .. count .. ": what is the capital of France?")
  end
  local stream = ({ stream = ',"stream":true', paced = ',"stream":true,"user":"paced"' })[scenario] or ""
  return wrk.format("POST", nil, nil, '{"model":"m","messages":[' .. messages .. '],"max_tokens":64' .. stream .. "}")
end

function done(summary, latency)
  local errors = summary.errors
  io.write(string.format('\n{"requests":%d,"durationUs":%d,"bytes":%d,"errors":%d,"p50Us":%d,"p99Us":%d}\n',
    summary.requests, summary.duration, summary.bytes,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    latency:percentile(50), latency:percentile(99)))
end
