-- Asks for a next edit after each change, and jumps to it, accepts it or dismisses it.

local completion = require('smol.completion')
local config = require('smol.config')
local edit_request = require('smol.edit_request')
local keys = require('smol.keys')
local neighbours = require('smol.neighbours')
local server = require('smol.server')
local view = require('smol.edit_view')

local M = {}

local PAUSE_MS = 300

local offered ---@type smol.Edit?
--- What its hint says now.
local action ---@type string?
--- The last change, until it has had an offer or a second try. `cursor` is where the first try was made.
local pending ---@type { cursor: integer[]?, cancel: function? }?
--- The buffer and version of the last change that was seen.
local seen = {}
--- Likewise for other servers' last errors near the cursor. After a change, those may be gone.
local diagnosed = {}

local function version_of(buffer)
  return vim.api.nvim_buf_is_loaded(buffer) and vim.lsp.util.buf_versions[buffer] or nil
end

local function is_unchanged()
  return seen.version ~= nil and seen.version == version_of(seen.buffer)
end

--- What the key does with it, or nil where the key keeps its usual meaning. The hint goes by this too.
---@return 'make'|'jump'|nil
local function action_on(edit)
  local mode, row, column = vim.api.nvim_get_mode().mode:sub(1, 1), vim.fn.line('.') - 1, vim.fn.col('.') - 1
  if not (mode == 'i' or mode == 'n') or neighbours.has_menu() or neighbours.has_snippet_stop() then
    return nil
  end
  local indents = mode == 'i' and not vim.api.nvim_get_current_line():sub(1, column):find('%S')
  local is_here = not edit.is_jump and edit.buffer == vim.api.nvim_get_current_buf()
  if is_here and not edit.summary and edit.from[1] <= row and row <= edit.to[1] then
    return (view.is_in_sight(edit) or vim.deep_equal(edit.from, { row, column })) and 'make' or 'jump'
  end
  return not indents and (is_here and edit.summary and 'make' or 'jump') or nil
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
  local function bind(mode, key, callback)
    if key then
      actions[mode][key] = callback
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
  if offered and not (is_unchanged() and (not offered.buffer or offered.version == version_of(offered.buffer))) then
    M.clear()
  end
  if not offered or completion.is_visible() then
    view.clear()
    return keys.give_back('edit')
  end
  action = action_on(offered)
  view.draw(offered, (config.options.keys.accept or 'Accept'):match('^<?(.-)>?$'), action)
  keys.borrow('edit', bindings())
  return offered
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
  local params = edit_request.params(client, request.is_invoked, request.is_invoked or vim.deep_equal(diagnosed, seen))
  params.textDocument.version = seen.version
  local sent, id = client:request('textDocument/copilotInlineEdit', params, function(_, result)
    request.cancel = nil
    if request == pending and is_unchanged() and result and result.edits[1] then
      offered, pending = edit_request.edit_from(result.edits[1], seen.buffer, client.offset_encoding), nil
      refresh()
    elseif request == pending and request.is_invoked then
      vim.notify('smol-lsp: No next edit here. :Smol explain says why.')
    end
  end, seen.buffer)
  if sent then
    function request.cancel()
      client:cancel_request(id)
    end
  end
end

local function ask_after(milliseconds, request)
  M.clear()
  pending = request
  vim.defer_fn(function()
    ask(request)
  end, milliseconds)
end

local function ask_here(milliseconds, request)
  local buffer = vim.api.nvim_get_current_buf()
  if version_of(buffer) and config.options.settings.nextEdits ~= false then
    seen, vim.b[buffer].smol_version = { buffer = buffer, version = version_of(buffer) }, version_of(buffer)
    ask_after(milliseconds, request)
  end
end

local function note_change(milliseconds)
  -- TextChanged also fires for a write, and on entering a buffer.
  if version_of(vim.api.nvim_get_current_buf()) ~= (vim.b.smol_version or 0) then
    ask_here(milliseconds, {})
  end
end

function M.trigger()
  completion.clear()
  ask_here(0, { is_last_try = true, is_invoked = true })
end

function M.diagnosed(event)
  if event.buf == vim.api.nvim_get_current_buf() then
    local earlier, has_errors = diagnosed, #edit_request.errors_near_cursor() > 0
    diagnosed = has_errors and { buffer = event.buf, version = version_of(event.buf) } or {}
    if has_errors and not offered and not vim.deep_equal(earlier, diagnosed) then
      ask_here(PAUSE_MS, {})
    end
  end
end

function M.text_changed()
  note_change(PAUSE_MS)
end

--- A name that looked half typed is done once the cursor leaves it, and ghost text that was in the way is gone.
function M.follow_cursor()
  local tried_at = pending and not pending.is_last_try and not pending.cancel and pending.cursor
  if tried_at and is_unchanged() and not vim.deep_equal(tried_at, vim.api.nvim_win_get_cursor(0)) then
    ask_after(0, { is_last_try = true })
  end
  if offered then
    refresh()
  end
end

--- Other plugins' menus and snippets come and go with no event in common.
function M.follow_neighbours()
  if offered and action_on(offered) ~= action then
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

--- Its edit is asked for again, as the file may have changed on disk.
local function open(edit)
  local buffer = vim.uri_to_bufnr(edit.uri)
  vim.bo[buffer].buflisted = true
  -- The user may refuse a file that has a swap file.
  if vim.fn.win_gotoid(vim.fn.bufwinid(buffer)) == 1 or pcall(vim.cmd, 'hide buffer ' .. buffer) then
    server.attach(buffer)
    move_to(unpack(edit_request.place_in(buffer, edit.position, server.client().offset_encoding)))
    ask_here(0, { is_last_try = true })
  end
end

local function jump(edit)
  vim.fn.setpos("''", vim.fn.getpos('.'))
  if not edit.buffer then
    return open(edit)
  elseif edit.buffer ~= vim.api.nvim_get_current_buf() then
    local from = seen
    if vim.fn.win_gotoid(vim.fn.bufwinid(edit.buffer)) == 0 then
      vim.cmd('hide buffer ' .. edit.buffer)
    end
    -- Leaving the buffer cleared it.
    offered, seen, vim.b[edit.buffer].smol_version = edit, from, edit.version
  end
  move_to(unpack(edit.from))
  view.reveal(edit)
  if edit.is_jump then
    M.clear()
  end
  refresh()
end

local function apply(edit)
  local lines = vim.split(edit.text, '\n')
  -- Setting this option starts a new undo step.
  vim.go.undolevels = vim.go.undolevels
  vim.api.nvim_buf_set_text(0, edit.from[1], edit.from[2], edit.to[1], edit.to[2], lines)
  vim.go.undolevels = vim.go.undolevels
  local row, column = edit.from[1] + #lines - 1, (#lines == 1 and edit.from[2] or 0) + #lines[#lines]
  if edit.summary then
    completion.stay_quiet()
  elseif column == 0 and row > 0 then
    -- At a line's start, the next Tab would indent.
    move_to(row - 1, #vim.fn.getline(row))
  else
    move_to(row, column)
  end
  note_change(0)
end

--- Jumps to the edit, or makes it, as its hint says.
function M.accept()
  local edit = refresh()
  if not (edit and action) then
    return false
  elseif action == 'make' then
    apply(edit)
  else
    jump(edit)
  end
  return true
end

return M
