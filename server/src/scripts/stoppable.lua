-- Replaces the functions that could run for long in C, where the hook cannot stop them.
--
-- The local names below are those of the originals, because Lua takes the name in
-- "bad argument #1 to 'insert'" from them.

---@type table<string, function>, table<table, table>
local native, contents = ...
local check_span, fail, gmatch, gsub = native.check_span, native.fail, native.search, native.replace
local select, tonumber, type, unpack, sub = select, tonumber, type, unpack, string.sub
local concat, insert, remove, sort = table.concat, table.insert, table.remove, table.sort

-- Lua's C code keeps positions in an int, which sums of larger ones would overflow.
local MAX_POSITION = 2 ^ 30 - 1
-- Moving this many elements takes too little time to need a check.
local SHORT_SPAN = 1000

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
function _G.unpack(t, first, last)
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
  if span > SHORT_SPAN then check_span(span) end
end

---@param t table
function table.insert(t, ...)
  if contents[t] then error("Attempt to modify a readonly table", 0) end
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
  for key, value in pairs(contents[t] or t) do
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

---@param ... string The subject and the pattern.
---@return fun(): string?, ...
function string.gmatch(...)
  -- An error tells a missing argument from a nil one.
  if select("#", ...) < 2 then gmatch(...) end
  local from, subject, pattern = 1, ...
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
