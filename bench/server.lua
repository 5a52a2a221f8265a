-- Has wrk post the files of a folder in turn, and count the answers by their status.
local requests, next_request, threads = {}, 0, {}
statuses = {}

function setup(thread)
  table.insert(threads, thread)
end

function init(arguments)
  for number = 0, tonumber(arguments[2]) - 1 do
    local file = assert(io.open(arguments[1] .. "/" .. number, "rb"))
    local body = file:read("*a")
    file:close()
    local path = body:match("^GET (.*)")
    table.insert(requests, path and wrk.format("GET", path) or wrk.format("POST", "/api/v1/resolve", {}, body))
  end
end

function request()
  next_request = next_request % #requests + 1
  return requests[next_request]
end

function response(status)
  statuses[status] = (statuses[status] or 0) + 1
end

function done(summary)
  print("seconds", summary.duration / 1e6)
  for status, count in pairs(threads[1]:get("statuses")) do
    print("status", status, count)
  end
end
