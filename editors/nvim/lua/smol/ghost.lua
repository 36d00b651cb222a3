-- Draws one suggestion as virtual text.

local suggestions = require('smol.suggestion')

local M = {}

local namespace = vim.api.nvim_create_namespace('smol')
local drawn_in ---@type integer?

function M.clear()
  if drawn_in and vim.api.nvim_buf_is_valid(drawn_in) then
    vim.api.nvim_buf_clear_namespace(drawn_in, namespace, 0, -1)
  end
  drawn_in = nil
end

local function chunk(text)
  return { (text:gsub('\t', (' '):rep(vim.bo.tabstop))), 'ComplHint' }
end

---@param suggestion smol.Suggestion
---@param hint? string Shown after it, such as "(2/3)".
function M.draw(suggestion, hint)
  M.clear()
  local place, lines = suggestion.place, vim.split(suggestion.text .. suggestion.closers, '\n')
  local column, from = #place.before, 1
  drawn_in = place.buffer

  local function mark(chunks, lines_below)
    local options = { virt_text = chunks, virt_lines = lines_below, virt_text_pos = 'inline', hl_mode = 'combine' }
    vim.api.nvim_buf_set_extmark(place.buffer, namespace, place.row, column, options)
  end

  -- Covered closers are on the screen already, so the text goes around them.
  for _, index in ipairs(suggestions.covered_indexes(suggestion)) do
    if index <= #lines[1] then
      mark({ chunk(lines[1]:sub(from, index - 1)) })
      column, from = column + 1, index + 1
    end
  end
  lines[1] = lines[1]:sub(from)
  local rows = vim.tbl_map(function(line)
    return { chunk(line) }
  end, lines)
  if hint then
    table.insert(rows[#rows], { ' ' .. hint, 'ComplHintMore' })
  end
  mark(rows[1], vim.list_slice(rows, 2))
end

return M
