-- Draws one next edit: the old text struck through, the new beside it, and a hint where that is out of sight.

local M = {}

---@class smol.Edit
---@field uri string
---@field buffer integer? Nil for a closed file.
---@field position lsp.Position? In a closed file.
---@field version integer? The version of that buffer which it is for.
---@field from [integer, integer] A 0-based row and byte.
---@field to [integer, integer]
---@field text string
---@field is_jump boolean It is only a place to go to.
---@field summary string? With one, it is made from wherever the cursor is.
---@field more string What the hint says of the other places.

local namespace = vim.api.nvim_create_namespace('smol.edit')
local drawn_in = {} ---@type integer[]

local function define_highlights()
  local removed = vim.api.nvim_get_hl(0, { name = 'Removed', link = false })
  local struck = { fg = removed.fg, ctermfg = removed.ctermfg, strikethrough = true, default = true }
  vim.api.nvim_set_hl(0, 'SmolEditOld', struck)
  vim.api.nvim_set_hl(0, 'SmolEditNew', { link = 'DiffAdd', default = true })
  vim.api.nvim_set_hl(0, 'SmolEditHint', { link = 'ComplHintMore', default = true })
end

local function mark(buffer, place, options)
  table.insert(drawn_in, buffer)
  vim.api.nvim_buf_set_extmark(buffer, namespace, place[1], place[2], options)
end

local function new_lines(edit)
  return vim.tbl_map(function(line)
    return { { (line:gsub('\t', (' '):rep(vim.bo[edit.buffer].tabstop))), 'SmolEditNew' } }
  end, vim.split(edit.text, '\n', { trimempty = true }))
end

local function draw_change(edit)
  mark(edit.buffer, edit.from, { end_row = edit.to[1], end_col = edit.to[2], hl_group = 'SmolEditOld' })
  if edit.text:find('\n') or edit.to[1] > edit.from[1] then
    mark(edit.buffer, edit.to, { virt_lines = new_lines(edit), virt_lines_above = vim.endswith(edit.text, '\n') })
  elseif edit.text ~= '' then
    mark(edit.buffer, edit.to, { virt_text = new_lines(edit)[1], virt_text_pos = 'inline' })
  end
end

--- Nil where it is in sight.
local function whereabouts(edit)
  local line = edit.from[1] + 1
  if edit.buffer ~= vim.api.nvim_get_current_buf() then
    return ('in %s, line %d'):format(vim.fs.basename(vim.uri_to_fname(edit.uri)), line)
  elseif line < vim.fn.line('w0') or line > vim.fn.line('w$') or vim.fn.foldclosed(line) > 0 then
    return ('%s, line %d'):format(line < vim.fn.line('.') and 'above' or 'below', line)
  end
end

function M.clear()
  for _, buffer in ipairs(drawn_in) do
    if vim.api.nvim_buf_is_valid(buffer) then
      vim.api.nvim_buf_clear_namespace(buffer, namespace, 0, -1)
    end
  end
  drawn_in = {}
end

---@param edit smol.Edit
---@param key string What the hint calls the key.
---@param is_in_reach boolean
function M.draw(edit, key, is_in_reach)
  M.clear()
  define_highlights()
  if not edit.is_jump then
    draw_change(edit)
  end
  local far = whereabouts(edit)
  local hint = far and ('%s: next edit %s'):format(key, far) or key .. (is_in_reach and ' to accept' or ' to jump')
  hint = edit.summary and ('%s to %s'):format(key, edit.summary) or hint
  local place = { (far or edit.summary) and vim.fn.line('.') - 1 or edit.from[1], 0 }
  mark(vim.api.nvim_get_current_buf(), place, { virt_text = { { ' ' .. hint .. edit.more, 'SmolEditHint' } } })
end

return M
