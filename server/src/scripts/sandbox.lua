-- Builds the globals that scripts see, and returns them with the function that runs a script.
--
-- All scripts share one Lua state, so everything that they can reach must be read-only. Lua's own
-- functions are wrapped where they could write to a shared table or catch a limit's error.

---`contents` has the table that each read-only view shows.
---@type table<string, function>, table<table, table>, function
local native, contents, on_error = ...
local check, explain, fail = native.check, native.explain, native.fail
local error, next, pairs, pcall, rawget, rawset = error, next, pairs, pcall, rawget, rawset
local collectgarbage, setmetatable, type, xpcall = collectgarbage, setmetatable, type, xpcall
local concat, create, resume = table.concat, coroutine.create, coroutine.resume

local READ_ONLY = "Attempt to modify a readonly table"

---The globals, behind their read-only view.
---@type table<string, any>
local globals = {}

---@param shown table
---@param metatable? table What `getmetatable` gives for the view.
---@return table
local function read_only(shown, metatable)
  local view = setmetatable({}, {
    __index = shown,
    __newindex = function() fail(READ_ONLY) end,
    __metatable = metatable or false,
  })
  contents[view] = shown
  return view
end

---@param name any
local function missing_global(_, name)
  if type(name) ~= "string" and type(name) ~= "number" then
    fail("Second argument to luaProtectedTableError must be a string or number")
  end
  fail("Script attempted to access nonexistent global variable '" .. name .. "'")
end

local environment = read_only(globals, read_only({ __index = missing_global }))

-- Read-only tables

---@param view table
---@param key any
---@return any key, any value
local function next_shown(view, key)
  return next(contents[view], key)
end

---@param t table
---@return function, table, nil
function globals.pairs(t)
  if contents[t] then return next_shown, t, nil end
  return pairs(t)
end

---@param t table
---@return any
function globals.rawget(t, ...)
  return rawget(contents[t] or t, ...)
end

---@param t table
---@return table
function globals.rawset(t, ...)
  if contents[t] then error(READ_ONLY, 0) end
  return rawset(t, ...)
end

---@param t table
---@return table
function globals.setmetatable(t, ...)
  if contents[t] then error(READ_ONLY, 0) end
  return setmetatable(t, ...)
end

-- Catching errors

---@param ok boolean
---@return boolean ok, any ...
local function explained(ok, ...)
  if ok then return ok, ... end
  return false, explain((...))
end

---Redis's `pcall` gives the text of an error reply, and not its table.
---@param ok boolean
---@return boolean ok, any ...
local function explained_as_text(ok, ...)
  if ok then return ok, ... end
  local problem = explain((...))
  local text = type(problem) == "table" and rawget(problem, "err")
  if type(text) == "string" or type(text) == "number" then return false, text end
  return false, problem
end

---@return boolean ok, any ...
function globals.pcall(...)
  return explained_as_text(pcall(...))
end

---@param body function
---@param handler function
---@return boolean ok, any ...
function globals.xpcall(body, handler)
  return explained(xpcall(body, function(problem)
    -- After an error from the hook, nothing could interrupt the handler.
    local ok, seen = pcall(explain, problem)
    if native.is_stopped() or not ok then return problem end
    return handler(seen)
  end))
end

---@param body function
---@return thread
function coroutine.create(body)
  -- Each coroutine counts its own instructions, so short ones would never meet the hook.
  check()
  return create(body)
end

---@return boolean ok, any ...
function coroutine.resume(...)
  return explained(resume(...))
end

---@param ok boolean
---@return any ...
local function unwrapped(ok, ...)
  if ok then return ... end
  local problem = explain((...))
  if type(problem) == "string" or type(problem) == "number" then fail(problem) end
  error(problem, 0)
end

---@param body function
---@return function
function coroutine.wrap(body)
  local thread = coroutine.create(body)
  return function(...) return unwrapped(resume(thread, ...)) end
end

-- Loading code

---@param text string
---@param name? string
---@return function? chunk, string? problem
function globals.loadstring(text, name)
  local loadstring = native.compile
  return loadstring(text, name, environment)
end

---@param reader fun(): string?
---@param name? string
---@return function? chunk, string? problem
function globals.load(reader, name)
  local pieces = {}
  while true do
    local ok, piece = explained(pcall(reader))
    if not ok then return nil, piece end
    if piece == nil or piece == "" then break end
    if type(piece) ~= "string" and type(piece) ~= "number" then
      return nil, "reader function must return a string"
    end
    pieces[#pieces + 1] = piece
  end
  return globals.loadstring(concat(pieces), name or "=(load)")
end

---The collector's settings are shared by all scripts, so they cannot be changed.
---@param option? string
---@return number|boolean
function globals.collectgarbage(option)
  check()
  if option == nil or option == "collect" or option == "count" or option == "step" then
    return collectgarbage(option)
  end
  return 0
end

-- The globals

---@return table
function cjson.new()
  local copy = {}
  for name, value in pairs(cjson) do copy[name] = value end
  return copy
end

local FUNCTIONS = {
  "assert", "error", "gcinfo", "getmetatable", "ipairs", "next", "rawequal", "select", "tonumber",
  "tostring", "type", "unpack", "_VERSION",
}
local LIBRARIES = {
  "bit", "cjson", "cmsgpack", "coroutine", "math", "os", "redis", "string", "struct", "table",
}
for _, name in ipairs(FUNCTIONS) do globals[name] = _G[name] end
for _, name in ipairs(LIBRARIES) do globals[name] = read_only(_G[name]) end
globals._G = environment
setmetatable(globals, { __index = missing_global })
getmetatable("").__metatable = read_only({ __index = globals.string })

---@param script function
---@param keys string[]
---@param arguments string[]
---@return boolean ok, any result
local function run(script, keys, arguments)
  globals.KEYS, globals.ARGV = keys, arguments
  local ok, result = xpcall(script, on_error)
  globals.KEYS, globals.ARGV = false, false
  return ok, result
end

return environment, run
