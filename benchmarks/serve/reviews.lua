-- Posts the lines of a file in turn, each with a new number in place of @SERIAL@.
local reviews, serial = {}, 0

function init(args)
  for line in io.lines(args[1]) do
    local parts = {}
    for part in (line .. "@SERIAL@"):gmatch("(.-)@SERIAL@") do parts[#parts + 1] = part end
    reviews[#reviews + 1] = parts
  end
  serial = tonumber(args[2])
end

function request()
  serial = serial + 1
  local body = table.concat(reviews[serial % #reviews + 1], string.format("%08d", serial))
  return wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
end

function done(summary, latency)
  local e = summary.errors
  local errors = e.connect + e.read + e.write + e.status + e.timeout
  io.write(string.format("%d %d %d\n", summary.requests, errors, latency:percentile(99)))
end
