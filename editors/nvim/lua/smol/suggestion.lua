-- A suggestion, and how it lines up with the text around the cursor. Nothing here touches the editor.

local M = {}

---@class smol.Place
---@field buffer integer
---@field row integer 0-based
---@field before string The cursor's line, up to the cursor.
---@field after string The rest of that line.

---@class smol.Suggestion
---@field place smol.Place
---@field text string What is still to be inserted.
---@field covers integer Bytes of `place.after` that it replaces: closers, which reappear in `text`.
---@field closers string They follow `text`, and the cursor stays in front of them.
---@field command? lsp.Command

---@param item lsp.InlineCompletionItem Its range starts at the cursor.
---@return smol.Suggestion
function M.from_item(item, place, encoding)
  local last = vim.str_byteindex(place.before .. place.after, encoding, item.range['end'].character, false)
  local text, closers = item.insertText, ''
  if type(text) == 'table' then
    -- The server's only snippet is TEXT$0CLOSERS.
    text, closers = text.value:match('^(.*)%$0(.*)$')
    text, closers = text:gsub('\\(.)', '%1'), (closers:gsub('\\(.)', '%1'))
  end
  return { place = place, text = text, closers = closers, covers = last - #place.before, command = item.command }
end

--- What is left of it at `place`, or nil unless the only change since was typing its own start.
---@return smol.Suggestion?
function M.followed_to(suggestion, place)
  local old = suggestion.place
  local typed = place.before:sub(#old.before + 1)
  local fits = place.buffer == old.buffer
    and place.row == old.row
    and place.after == old.after
    and vim.startswith(place.before, old.before)
    and vim.startswith(suggestion.text, typed)
    and #typed < #suggestion.text
  return fits and vim.tbl_extend('force', suggestion, { place = place, text = suggestion.text:sub(#typed + 1) }) or nil
end

--- The index in `text` of each covered byte. A bracket that `text` opens itself keeps its own closer.
---@return integer[]
function M.covered_indexes(suggestion)
  local indexes, depth = {}, 0
  for index = 1, #suggestion.text do
    local char, wanted = suggestion.text:sub(index, index), #indexes + 1
    if depth == 0 and wanted <= suggestion.covers and char == suggestion.place.after:sub(wanted, wanted) then
      indexes[wanted] = index
    elseif char:find('[%(%[{]') then
      depth = depth + 1
    elseif char:find('[%)%]}]') then
      depth = math.max(depth - 1, 0)
    end
  end
  return indexes
end

--- How many covered bytes the first `length` bytes of `text` replace.
function M.covered_by(suggestion, length)
  if length == #suggestion.text then
    return suggestion.covers
  end
  return #vim.tbl_filter(function(index)
    return index <= length
  end, M.covered_indexes(suggestion))
end

--- The start of `text` that one key accepts.
---@param amount 'all'|'line'|'word'
function M.portion(text, amount)
  if amount == 'word' then
    -- Bytes above 127 count as letters, so no character is ever split.
    return text:match('^%s*[%w_\128-\255]+') or text:match('^%s*[^%w%s_\128-\255]+') or text
  end
  return amount == 'line' and text:match('^%s*[^\n]+') or text
end

return M
