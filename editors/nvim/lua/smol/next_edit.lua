-- Asks for a next edit after each change, and jumps to it, accepts it or dismisses it.

local completion = require('smol.completion')
local config = require('smol.config')
local keys = require('smol.keys')
local neighbours = require('smol.neighbours')
local server = require('smol.server')
local view = require('smol.edit_view')

local M = {}

local PAUSE_MS = 300
local PAST_THE_END = 2 ^ 30

local offered ---@type smol.Edit?
--- The last change, until it has had an offer or a second try. `cursor` is where the first try was made.
local pending ---@type { cursor: integer[]?, cancel: function? }?
--- The buffer and version of the last change that was seen.
local seen = {}

local function version_of(buffer)
  return vim.api.nvim_buf_is_loaded(buffer) and vim.lsp.util.buf_versions[buffer] or nil
end

local function is_unchanged()
  return seen.version ~= nil and seen.version == version_of(seen.buffer)
end

local function is_at_cursor(edit)
  local row = vim.fn.line('.') - 1
  return edit.buffer == vim.api.nvim_get_current_buf() and edit.from[1] <= row and row <= edit.to[1]
end

local function in_insert_mode()
  return vim.api.nvim_get_mode().mode:sub(1, 1) == 'i'
end

function M.clear()
  if pending and pending.cancel then
    pending.cancel()
  end
  offered, pending = nil, nil
  view.clear()
  keys.give_back('edit')
end

local function bindings()
  local names, actions = config.options.keys, { i = {}, n = {} }
  local function bind(mode, key, action)
    if key then
      actions[mode][key] = action
    end
  end
  bind('i', names.accept, M.accept)
  bind('n', names.accept, M.accept)
  bind('i', names.dismiss, M.dismiss)
  -- It keeps its own meaning too, such as :nohlsearch.
  bind('n', names.dismiss_edit, function()
    M.dismiss()
    return false
  end)
  return actions
end

--- Drops an edit whose text has changed, and draws one that holds, unless ghost text shows.
---@return smol.Edit? shown
local function refresh()
  if offered and not (is_unchanged() and offered.version == version_of(offered.buffer)) then
    M.clear()
  end
  if not offered or completion.is_visible() then
    view.clear()
    return keys.give_back('edit')
  end
  view.draw(offered, (config.options.keys.accept or 'Accept'):match('^<?(.-)>?$'), is_at_cursor(offered))
  keys.borrow('edit', bindings())
  return offered
end

---@return smol.Edit?
local function from_item(item, encoding)
  local buffer = vim.uri_to_bufnr(item.textDocument.uri)
  if item.textDocument.uri == vim.uri_from_bufnr(seen.buffer) then
    -- An unnamed buffer can't be found by its URI.
    buffer = seen.buffer
  end
  local function place(position)
    local line = vim.api.nvim_buf_get_lines(buffer, position.line, position.line + 1, false)[1] or ''
    return { position.line, vim.str_byteindex(line, encoding, position.character, false) }
  end
  local edit = { buffer = buffer, version = item.textDocument.version, text = item.text }
  edit.from, edit.to = place(item.range.start), place(item.range['end'])
  -- The server counts an empty line after the last, which a buffer doesn't have.
  local last = vim.api.nvim_buf_line_count(buffer) - 1
  local last_end = place({ line = last, character = PAST_THE_END })
  if edit.from[1] > last then
    edit.from, edit.to, edit.text = last_end, last_end, '\n' .. item.text:gsub('\n$', '')
  elseif edit.to[1] > last then
    edit.from, edit.to = place({ line = math.max(edit.from[1] - 1, 0), character = PAST_THE_END }), last_end
  end
  return edit
end

local function ask(request)
  local client = server.attached()
  if request ~= pending or not client or seen.buffer ~= vim.api.nvim_get_current_buf() then
    return
  end
  request.cursor = vim.api.nvim_win_get_cursor(0)
  if completion.is_visible() then
    return
  end
  local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
  params.textDocument.version = seen.version
  local sent, id = client:request('textDocument/copilotInlineEdit', params, function(_, result)
    request.cancel = nil
    if request == pending and is_unchanged() and result and result.edits[1] then
      offered, pending = from_item(result.edits[1], client.offset_encoding), nil
      refresh()
    end
  end, seen.buffer)
  if sent then
    function request.cancel()
      client:cancel_request(id)
    end
  end
end

local function ask_after(milliseconds, is_last_try)
  M.clear()
  local request = { is_last_try = is_last_try }
  pending = request
  vim.defer_fn(function()
    ask(request)
  end, milliseconds)
end

local function note_change(milliseconds)
  local buffer = vim.api.nvim_get_current_buf()
  local version = version_of(buffer)
  -- TextChanged also fires for a write, and on entering a buffer.
  if version and version ~= (vim.b[buffer].smol_version or 0) and config.options.settings.nextEdits ~= false then
    seen, vim.b[buffer].smol_version = { buffer = buffer, version = version }, version
    ask_after(milliseconds, false)
  end
end

function M.text_changed()
  note_change(PAUSE_MS)
end

--- A name that looked half typed is done once the cursor leaves it, and ghost text that was in the way is gone.
function M.follow_cursor()
  local tried_at = pending and not pending.is_last_try and not pending.cancel and pending.cursor
  if tried_at and is_unchanged() and not vim.deep_equal(tried_at, vim.api.nvim_win_get_cursor(0)) then
    ask_after(0, true)
  end
  if offered then
    refresh()
  end
end

function M.is_visible()
  return refresh() ~= nil
end

function M.dismiss()
  local was_visible, client = M.is_visible(), server.client()
  if was_visible and client then
    client:notify('smol/editDismissed', vim.empty_dict())
    M.clear()
  end
  return was_visible
end

local function move_to(row, column)
  vim.api.nvim_win_set_cursor(0, { math.min(row + 1, vim.fn.line('$')), column })
  vim.cmd('silent! ' .. vim.fn.line('.') .. 'foldopen!')
  completion.stay_quiet()
end

local function jump(edit)
  vim.fn.setpos("''", vim.fn.getpos('.'))
  if edit.buffer ~= vim.api.nvim_get_current_buf() then
    local from = seen
    if vim.fn.win_gotoid(vim.fn.bufwinid(edit.buffer)) == 0 then
      vim.cmd('hide buffer ' .. edit.buffer)
    end
    -- Leaving the buffer cleared it.
    offered, seen, vim.b[edit.buffer].smol_version = edit, from, edit.version
  end
  move_to(unpack(edit.from))
  refresh()
end

local function apply(edit)
  local lines = vim.split(edit.text, '\n')
  -- Setting this option starts a new undo step.
  vim.go.undolevels = vim.go.undolevels
  vim.api.nvim_buf_set_text(0, edit.from[1], edit.from[2], edit.to[1], edit.to[2], lines)
  vim.go.undolevels = vim.go.undolevels
  move_to(edit.from[1] + #lines - 1, (#lines == 1 and edit.from[2] or 0) + #lines[#lines])
  note_change(0)
end

--- Jumps to the edit, or makes it if the cursor is there.
function M.accept()
  local edit = refresh()
  if not edit or neighbours.has_menu() or neighbours.has_snippet_stop() then
    return false
  elseif is_at_cursor(edit) then
    apply(edit)
  elseif in_insert_mode() and not vim.api.nvim_get_current_line():sub(1, vim.fn.col('.') - 1):find('%S') then
    -- Here Tab indents.
    return false
  else
    jump(edit)
  end
  return true
end

return M
