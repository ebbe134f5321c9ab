-- Builds the globals that scripts see, and returns them with the function that runs a script.
--
-- All scripts share one Lua state, so everything that they can reach must be read-only. Lua's own
-- functions are wrapped where they could catch a limit's error, write to a shared table, or run
-- for long in C, where the hook cannot stop them. The local names below are those of the
-- originals, because Lua takes the name in "bad argument #1 to 'insert'" from them.

local native, on_error = ...
local check, check_span, explain, fail = native.check, native.check_span, native.explain, native.fail
local gsub, gmatch = native.replace, native.search
local error, next, pairs, pcall, rawget, rawset = error, next, pairs, pcall, rawget, rawset
local select, setmetatable, tonumber, type = select, setmetatable, tonumber, type
local collectgarbage, unpack, xpcall = collectgarbage, unpack, xpcall
local concat, insert, remove, sort = table.concat, table.insert, table.remove, table.sort
local create, resume, sub = coroutine.create, coroutine.resume, string.sub

local READ_ONLY = "Attempt to modify a readonly table"
-- Lua's C code keeps positions in an int, which sums of larger ones would overflow.
local MAX_POSITION = 2 ^ 30 - 1
-- Moving this many elements takes too little time to need a check.
local SHORT_SPAN = 1000

---The globals, behind their read-only view.
---@type table<string, any>
local globals = {}
---What each read-only view shows.
---@type table<table, table>
local contents = {}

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

-- Tables

---@param position any
---@return boolean
local function is_far(position)
  position = tonumber(position) or 0
  return not (position >= -MAX_POSITION and position <= MAX_POSITION)
end

---@param t table
---@param first? integer
---@param last? integer
---@return any ...
function globals.unpack(t, first, last)
  if first and (is_far(first) or is_far(last or type(t) == "table" and #t)) then
    fail("too many results to unpack")
  end
  return unpack(t, first, last)
end

---Checks the work of moving the elements from `position` on.
---@param t table
---@param position any
local function check_move(t, position)
  if type(t) ~= "table" then return end
  local span = is_far(position) and 1 / 0 or #t - (tonumber(position) or 1)
  if span > SHORT_SPAN or #t < 0 then check_span(span < 0 and 1 / 0 or span) end
end

---@param t table
function table.insert(t, ...)
  if contents[t] then error(READ_ONLY, 0) end
  if select("#", ...) > 1 then check_move(t, (...)) end
  return insert(t, ...)
end

---@param t table
---@param position? integer
---@return any ...
function table.remove(t, position)
  if position then check_move(t, position) end
  return remove(t, position)
end

---@param a any
---@param b any
---@return boolean
local function ascending(a, b)
  return a < b
end

---Compares in Lua code, where the hook runs.
---@param t table
---@param less? fun(a: any, b: any): boolean
function table.sort(t, less)
  if type(less) == "function" then
    return sort(t, function(a, b) return less(a, b) end)
  end
  return sort(t, less == nil and type(t) == "table" and #t > 4 and ascending or less)
end

---@param t table
---@param visit fun(key: any, value: any): any
---@return any
function table.foreach(t, visit)
  for key, value in globals.pairs(t) do
    local result = visit(key, value)
    if result ~= nil then return result end
  end
end

---@param t table
---@param visit fun(index: integer, value: any): any
---@return any
function table.foreachi(t, visit)
  for index = 1, #t do
    local result = visit(index, rawget(t, index))
    if result ~= nil then return result end
  end
end

-- Patterns. The matching is in Rust; what calls back into the script is here.

---@param subject string
---@param pattern string
---@return fun(): string?, ...
function string.gmatch(subject, pattern)
  local from = 1
  ---@param first? integer
  ---@param last integer
  local function advance(first, last, ...)
    if not first then return end
    from = last < first and first + 1 or last + 1
    return ...
  end
  -- This checks the arguments, and matches nothing.
  gmatch(subject, pattern, MAX_POSITION * 2, false)
  return function() return advance(gmatch(subject, pattern, from, false)) end
end
string.gfind = string.gmatch

---@param replacement table|function
---@param first? integer
---@param last integer
---@return integer? first, integer? last, any text
local function replace_match(replacement, first, last, ...)
  if not first then return end
  if type(replacement) == "table" then return first, last, replacement[(...)] end
  return first, last, (replacement(...))
end

---@param subject string
---@param pattern string
---@param replacement string|table|function
---@param limit? integer
---@return string, integer
function string.gsub(subject, pattern, replacement, limit)
  if type(replacement) ~= "function" and type(replacement) ~= "table" then
    return gsub(subject, pattern, replacement, limit)
  end
  -- This checks the arguments, and turns a number into a string.
  subject = gsub(subject, pattern, "", limit and tonumber(limit) == nil and limit or 0)
  local pieces, copied, from, count = {}, 0, 1, 0
  limit = tonumber(limit) or #subject + 1
  while count + 1 <= limit do
    local first, last, text = replace_match(replacement, gmatch(subject, pattern, from, true))
    if not first then break end
    count = count + 1
    if type(text) == "string" or type(text) == "number" then
      pieces[#pieces + 1] = sub(subject, copied + 1, first - 1)
      pieces[#pieces + 1] = text
      copied = last
    elseif text then
      fail("invalid replacement value (a " .. type(text) .. ")")
    end
    if sub(pattern, 1, 1) == "^" then break end
    from = last < first and first + 1 or last + 1
  end
  pieces[#pieces + 1] = sub(subject, copied + 1)
  return concat(pieces), count
end

-- The globals

---@return table
function cjson.new()
  local copy = {}
  for name, value in pairs(cjson) do copy[name] = value end
  return copy
end

for name in string.gmatch("assert error gcinfo getmetatable ipairs next rawequal select tonumber "
  .. "tostring type _VERSION", "%S+") do
  globals[name] = _G[name]
end
for name in string.gmatch("bit cjson cmsgpack coroutine math os redis string struct table", "%S+") do
  globals[name] = read_only(_G[name])
end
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
