-- Replaces the functions through which a script could outlive a limit or stop the collector.
--
-- `charge` counts work. `caught` takes an error that was caught, and raises if the script has been
-- stopped.
local charge, caught = ...

local protect, create, resume, collect = pcall, coroutine.create, coroutine.resume, collectgarbage
local error, type, rawget, concat, loadstring = error, type, rawget, table.concat, loadstring

local function settle(ok, ...)
  if ok then return true, ... end
  return false, caught((...))
end

-- As in Redis, pcall gives the text of a command's error, where xpcall gives its table.
local function settle_as_text(ok, ...)
  if ok then return true, ... end
  local failure = caught((...))
  local text = type(failure) == 'table' and rawget(failure, 'err')
  return false, type(text) == 'string' and text or failure
end

function pcall(...)
  return settle_as_text(protect(...))
end

-- Lua's own xpcall runs the handler inside the hook that raised, where nothing could stop it.
local function handle(handler, ok, ...)
  if ok then return true, ... end
  local is_handled, result = settle(protect(handler, caught((...))))
  if is_handled then return false, result end
  return false, 'error in error handling'
end

function xpcall(body, handler)
  return handle(handler, protect(body))
end

-- Each coroutine counts its own instructions, and may end before the hook has heard of any.
local function start(body)
  charge(100)
  return create(body)
end

local function pass_on(ok, ...)
  if ok then return ... end
  error(caught((...)), 0)
end

coroutine.create = start

function coroutine.resume(...)
  return settle(resume(...))
end

function coroutine.wrap(body)
  local thread = start(body)
  return function(...) return pass_on(resume(thread, ...)) end
end

local function read_all(read)
  local pieces, piece = {}, read()
  while piece ~= nil and piece ~= '' do
    pieces[#pieces + 1], piece = piece, read()
  end
  return concat(pieces)
end

function load(read, name)
  local ok, source = settle(protect(read_all, read))
  if not ok then return nil, source end
  return loadstring(source, name or '=(load)')
end

-- The collector is shared by all scripts, so none may tune it.
local tunings = { stop = 0, restart = 0, setpause = 200, setstepmul = 200 }

function collectgarbage(option, size)
  if tunings[option] then return tunings[option] end
  if option ~= 'count' then charge(collect('count') * 16) end
  return collect(option, size)
end
