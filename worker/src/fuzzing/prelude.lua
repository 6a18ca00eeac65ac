-- What the checks of the Lua libraries share.

local function collect(ok, ...)
    return ok, { n = select('#', ...), ... }
end

-- Looks `depth` levels down. A table that is a key has no twin to look up, and is passed over.
local function same(one, other, depth)
    if type(one) ~= 'table' or type(other) ~= 'table' then
        return one == other or (one ~= one and other ~= other)
    elseif depth == 0 then
        return true
    end
    for key, value in pairs(one) do
        if type(key) ~= 'table' and not same(value, other[key], depth - 1) then return false end
    end
    for key in pairs(other) do
        if type(key) ~= 'table' and one[key] == nil then return false end
    end
    return true
end
