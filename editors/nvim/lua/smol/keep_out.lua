-- The settings that keep text out. A later value can add to an earlier one, but not undo it.

local M = {}

local function items_of(value)
  return type(value) == 'table' and value or value ~= '' and { value } or {}
end

--- The server takes one item without brackets as meant, and must see anything else to refuse it.
local function is_list(value)
  if type(value) == 'table' then
    return vim.islist(value) or vim.tbl_isempty(value)
  end
  return type(value) == 'string' and not value:find('[,;%s]')
end

local function joined(old, new)
  if not (is_list(old) and is_list(new)) then
    return is_list(new) and old or new
  end
  return vim.list.unique(vim.list_extend(vim.deepcopy(items_of(old)), items_of(new)))
end

--- In one list, no order stops a `!` from undoing the other's pattern.
local function joined_patterns(old, new)
  if vim.deep_equal(old, new) then
    return old
  end
  local both = joined(old, new)
  if not vim.islist(both) or #items_of(old) == 0 or #items_of(new) == 0 then
    return both
  end
  return vim.tbl_filter(function(pattern)
    return not tostring(pattern):find('^%s*!')
  end, both)
end

--- A value that is not in the order wins, since the server then suggests nothing and says why.
local function earliest_in(order)
  local function rank(value)
    return vim.fn.index(order, tostring(value):lower())
  end
  return function(old, new)
    return select(rank(old) < rank(new) and 1 or 2, old, new)
  end
end

local STRICTER = {
  exclude = joined_patterns,
  disabledLanguages = joined,
  enabled = earliest_in({ 'false', 'true' }),
  diskCache = earliest_in({ 'false', 'true' }),
  projectContext = earliest_in({ 'none', 'open', 'auto', 'workspace' }),
}

local function is_set(value)
  return value ~= nil and value ~= vim.NIL
end

--- Gives `settings`, made at least as strict as `others`.
function M.tightened(settings, others)
  local result = vim.deepcopy(settings)
  for name, stricter in pairs(STRICTER) do
    if is_set(others[name]) and is_set(settings[name]) then
      result[name] = stricter(others[name], settings[name])
    elseif is_set(others[name]) then
      result[name] = others[name]
    end
  end
  return result
end

return M
