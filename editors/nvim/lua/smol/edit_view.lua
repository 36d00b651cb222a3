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

--- The window's first and last column of text. Both are counted in the line.
local function columns_in_sight()
  local window = vim.fn.getwininfo(vim.fn.win_getid())[1]
  return window.leftcol + 1, vim.wo.wrap and math.huge or window.leftcol + window.width - window.textoff
end

--- Sideways, with its new text.
function M.is_in_sight(edit)
  local first, last = columns_in_sight()
  local from, to = unpack(vim.tbl_map(function(place)
    return vim.fn.virtcol({ place[1] + 1, place[2] + 1 })
  end, { edit.from, edit.to }))
  return first <= from and to + (edit.text:find('\n') and 0 or vim.fn.strdisplaywidth(edit.text)) <= last
end

--- The cursor is at its start, which Neovim would leave at the window's edge.
function M.reveal(edit)
  local first, last = columns_in_sight()
  if not (vim.wo.wrap or M.is_in_sight(edit)) then
    vim.fn.winrestview({ leftcol = math.max(vim.fn.virtcol('.') - math.floor((last - first) / 4), 0) })
  end
end

--- Nil where it is in sight.
local function whereabouts(edit)
  local line = edit.from[1] + 1
  if edit.buffer ~= vim.api.nvim_get_current_buf() then
    return ('in %s, line %d'):format(vim.fs.basename(vim.uri_to_fname(edit.uri)), line)
  elseif line < vim.fn.line('w0') or line > vim.fn.line('w$') or vim.fn.foldclosed(line) > 0 then
    return ('%s, line %d'):format(line < vim.fn.line('.') and 'above' or 'below', line)
  elseif not M.is_in_sight(edit) then
    return ('in line %d, column %d'):format(line, edit.from[2] + 1)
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
---@param action 'make'|'jump'|nil What that key will do. With nil there is no hint.
function M.draw(edit, key, action)
  M.clear()
  define_highlights()
  if not edit.is_jump then
    draw_change(edit)
  end
  if not action then
    return
  end
  local far = action == 'jump' and whereabouts(edit)
  local hint = far and ('%s: next edit %s'):format(key, far) or key .. (action == 'make' and ' to accept' or ' to jump')
  hint = ' ' .. (edit.summary and ('%s to %s'):format(key, edit.summary) or hint) .. edit.more
  local row = (far or edit.summary) and vim.fn.line('.') - 1 or edit.from[1]
  local fits = vim.fn.virtcol({ row + 1, '$' }) + #hint + #edit.text <= select(2, columns_in_sight())
  local options = { virt_text = { { hint, 'SmolEditHint' } }, virt_text_pos = fits and 'eol' or 'right_align' }
  mark(vim.api.nvim_get_current_buf(), { row, 0 }, options)
end

return M
