-- Makes wrk fail unless every reply is a 200 whose body is the script's argument.
-- The last line of output is the rate, in replies a second.

local threads = {}
local expected

function setup(thread)
    table.insert(threads, thread)
end

function init(args)
    expected = args[1]
end

function response(status, _, body)
    if status ~= 200 or body ~= expected then
        wrong_reply = string.format("%d %q", status, body) -- global, so that done() can fetch it
    end
end

local function fail(reason)
    io.stderr:write(reason, "\n")
    os.exit(1)
end

function done(summary)
    for _, thread in ipairs(threads) do
        local reply = thread:get("wrong_reply")
        if reply then fail("wrong reply: " .. reply) end
    end
    for kind, count in pairs(summary.errors) do
        if count > 0 then fail(string.format("%d %s errors", count, kind)) end
    end
    if summary.requests == 0 then fail("no reply") end
    print(summary.requests / summary.duration * 1e6)
end
