-- Runs once in each VM, before its globals are frozen. It gives entities, components and spaces
-- their syntax, and takes out of the standard library whatever escapes the sandbox or the budget.

local inner, space_methods, explain, weigh = ...
local assign, charge = inner.assign, inner.charge

-- A cache, so that each name is looked up once. types[name] is a table whose first item is a number for that component
-- type, and which maps its fields' names to numbers. Rust fills in a miss at no cost to the script's budget, so a
-- script uses the same budget whether the cache is warm or cold.
local types = setmetatable({}, { __index = inner.number_type, of_fields = { __index = inner.number_field } })

-- The metatable of a view: a proxy for a component, such as self.Health. A view is { entity, name of the type }. It
-- must not hold the type's entry in `types`, because that table is writable and a script could keep state in it. raw.rs
-- adds __index and __newindex.
local View = {
	is_view = true,
	__metatable = "component",
	__iter = function()
		error("a component cannot be iterated; entity:get(name) gives a table that can")
	end,
}

-- raw.rs adds __index.
local Entity = {
	__type = "Entity",
	__metatable = "entity",
	__tostring = inner.describe,
	__newindex = function(entity, name, value)
		assign(entity, types[name][1], value)
	end,
}

local Space = table.freeze({ __index = table.freeze(space_methods) })
local function space_of(tag)
	return tag and table.freeze(setmetatable({ tag }, Space))
end

_G.space = space_of(0)
_G.spaces = {
	get = function(name)
		return space_of(inner.visit(name))
	end,
	names = inner.space_names,
}

for _, name in { "collectgarbage", "gcinfo", "getfenv", "setfenv", "loadstring", "newproxy", "xpcall" } do
	_G[name] = nil
end
math.random, math.randomseed = inner.random, nil

-- Each module's result, wrapped in a table since it may be nil; false while the module is still running. Rust empties
-- this after loading each script, so scripts share no module.
local modules = {}
_G.require = function(path)
	local name, run = inner.module(path)
	if modules[name] == false then
		error(`{name} requires itself, directly or through other modules`, 2)
	elseif not modules[name] then
		modules[name] = false
		modules[name] = { (run()) }
	end
	return modules[name][1]
end

_G.print = function(...)
	local parts = table.pack(...)
	for i = 1, parts.n do
		parts[i] = tostring(parts[i])
	end
	inner.print(table.concat(parts, " "))
end

local function caught(ok, ...)
	if ok then
		return true, ...
	end
	charge(200)
	return false, if typeof((...)) == "error" then explain(...) else ...
end
local protect = pcall
_G.pcall = function(...)
	return caught(protect(...))
end

-- The budget counts a call of a library function as one tick, however long it runs. This wraps the named functions so
-- that they are also charged for `work`, an estimate from their arguments of the items or bytes that they may touch.
local function meter(library, names, work)
	for _, name in names do
		local unmetered = library[name]
		library[name] = function(...)
			local ticks = work(...) // 32
			if ticks > 0 then
				charge(ticks)
			end
			return unmetered(...)
		end
	end
end
local to_number = tonumber
local function size(value)
	local kind = type(value)
	return if kind == "string" or kind == "table" then rawlen(value) else 0
end
local function span(first, last)
	local length = math.abs((to_number(last) or 0) - (to_number(first) or 0))
	return if length == length then length else math.huge
end
local find = string.find

meter(table, { "concat", "find" }, size)
-- These take time in proportion to a table's capacity, not its length, even if it has been emptied.
meter(table, { "clear", "clone", "maxn" }, function(value)
	return weigh(value) // 8
end)
meter(table, { "insert" }, function(list, ...)
	return if select("#", ...) == 2 then span((...), size(list)) else 0
end)
meter(table, { "remove" }, function(list, position)
	return if position then span(position, size(list)) else 0
end)
meter(table, { "move" }, function(_, first, last)
	return span(first, last) * 4
end)
meter(table, { "create" }, function(count)
	return span(0, count)
end)
meter(table, { "sort" }, function(list)
	return size(list) * 128
end)
local function unpacked(list, first, last)
	return span(first or 1, last or size(list))
end
meter(table, { "unpack" }, unpacked)
meter(_G, { "unpack" }, unpacked)
meter(_G, { "tonumber" }, size)
local function sliced(text, first, last)
	-- A negative position counts from the end.
	local function position(given)
		local number = to_number(given) or 1
		return if number < 0 then size(text) + 1 + number else number
	end
	return if last then math.min(span(position(first), position(last)), size(text)) else 0
end
meter(string, { "byte" }, sliced)
meter(utf8, { "codepoint" }, sliced)
meter(utf8, { "len", "offset" }, size)
meter(string, { "lower", "upper", "reverse", "pack", "packsize", "unpack" }, size)
meter(string, { "rep" }, function(text, count)
	return size(text) * span(0, count)
end)
meter(string, { "find", "match", "gmatch", "gsub", "split" }, function(text, pattern)
	-- Luau's pattern matcher is charged a tick each time it backtracks, but not while %b or a back reference scans the
	-- text, so those patterns are charged here for quadratic work.
	local scans = type(pattern) == "string" and find(pattern, "%%[b1-9]")
	return size(text) * (size(pattern) + if scans then size(text) else 1)
end)

return Entity, View, types, modules
