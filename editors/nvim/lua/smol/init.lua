-- The public interface. See :help smol.

local completion = require('smol.completion')
local config = require('smol.config')
local next_edit = require('smol.next_edit')
local server = require('smol.server')

local M = {
  accept = completion.accept,
  accept_word = completion.accept_word,
  accept_line = completion.accept_line,
  next = completion.next,
  previous = completion.previous,
  dismiss = completion.dismiss,
  trigger = completion.trigger,
  is_visible = completion.is_visible,
  trigger_edit = next_edit.trigger,
  accept_edit = next_edit.accept,
  dismiss_edit = next_edit.dismiss,
  is_edit_visible = next_edit.is_visible,
  statusline = require('smol.statusline'),
}

local function listen()
  local group = vim.api.nvim_create_augroup('smol', {})
  local function on(events, callback, pattern)
    vim.api.nvim_create_autocmd(events, { group = group, pattern = pattern, callback = callback })
  end
  local follow_soon = vim.schedule_wrap(completion.follow_cursor)
  -- Plugins set 'buftype' on their own buffers only after entering them.
  local attach_soon = vim.schedule_wrap(function(event)
    local is_current = event.buf == vim.api.nvim_get_current_buf()
    if is_current and (event.event == 'InsertEnter' or vim.bo.filetype ~= '') then
      server.attach(event.buf)
    end
  end)

  on({ 'BufEnter', 'FileType', 'InsertEnter' }, attach_soon)
  on('BufFilePre', function(event)
    server.detach(event.buf)
  end)
  on({ 'CursorMovedI', 'TextChangedI', 'TextChangedP' }, completion.follow_cursor)
  on({ 'InsertEnter', 'CompleteChanged', 'CompleteDone', 'LspAttach' }, follow_soon)
  -- Unlike InsertLeave, this also fires for CTRL-C.
  on('ModeChanged', completion.clear, 'i*:[^i]*')
  on('BufLeave', completion.clear)
  on({ 'TextChanged', 'TextChangedI', 'TextChangedP' }, next_edit.text_changed)
  on({ 'CursorMoved', 'CursorMovedI', 'ModeChanged', 'WinScrolled', 'CompleteDone' }, next_edit.follow_cursor)
  on({ 'SafeState', 'CompleteChanged' }, next_edit.follow_neighbours)
  on('DiagnosticChanged', next_edit.diagnosed)
  on('BufLeave', next_edit.clear)
  completion.on_change = next_edit.follow_cursor
  on('User', function(event)
    if event.data.state == 'ready' then
      completion.model_became_ready()
    elseif event.data.state == 'off' then
      completion.clear()
      next_edit.clear()
    end
  end, 'SmolStatus')
  attach_soon({ buf = vim.api.nvim_get_current_buf() })
end

function M.configure(settings)
  config.add(settings)
  server.send_settings()
end

function M.setup(options)
  if vim.fn.has('nvim-0.12') == 0 then
    return vim.notify('smol-lsp: This plugin needs Neovim 0.12 or later.', vim.log.levels.WARN)
  end
  config.set(options or {})
  server.send_settings()
  require('smol.commands').create()
  listen()
  if config.options.keys.trigger then
    vim.keymap.set('i', config.options.keys.trigger, M.trigger, { desc = 'smol-lsp: ask for a suggestion' })
  end
end

return M
