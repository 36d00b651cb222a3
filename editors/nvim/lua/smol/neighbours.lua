-- Completion menus and snippets, Neovim's own and other plugins', which have uses for the same keys.

local M = {}

local BLINK_PRESETS_WITHOUT_TAB = { 'default', 'enter', 'none' }

--- A plugin that isn't loaded is never loaded for this.
local function call(plugin, name, ...)
  local module = package.loaded[plugin]
  return type(module) == 'table' and module[name] ~= nil and module[name](...)
end

function M.has_menu()
  return vim.fn.pumvisible() == 1 or call('cmp', 'visible') or call('blink.cmp', 'is_visible')
end

function M.has_snippet_stop()
  return vim.snippet.active({ direction = 1 }) or call('luasnip', 'locally_jumpable', 1)
end

--- Whether the built-in menu has put an entry into the line, which it may yet take out.
function M.is_previewing()
  local entry = vim.fn.pumvisible() == 1 and vim.fn.complete_info({ 'completed' }).completed
  local before = vim.api.nvim_get_current_line():sub(1, vim.fn.col('.') - 1)
  return vim.fn.preinserted() == 1 or entry and vim.endswith(before, entry.word) or false
end

--- Closes other plugins' menus, and gives the keys that end the built-in completion. The line stays as it is.
function M.close_menus()
  call('cmp', 'close')
  call('blink.cmp', 'hide')
  local is_completing = vim.api.nvim_get_mode().mode ~= 'i' or vim.fn.pumvisible() == 1
  return is_completing and '<C-X><C-Z>' or ''
end

--- Neovim and blink.cmp both map Tab unasked, only to jump in snippets.
local function is_only_for_snippets(mapping)
  local description = mapping.desc or ''
  if mapping.lhs == '<Tab>' and vim.startswith(description, 'blink.cmp') then
    local keymap = require('blink.cmp.config').keymap
    return keymap['<Tab>'] == nil and vim.list_contains(BLINK_PRESETS_WITHOUT_TAB, keymap.preset or 'default')
  end
  return vim.startswith(description, 'vim.snippet.jump')
end

--- Whether a menu or a snippet needs the key now.
---@param mapping table What the key was mapped to, from maparg().
function M.need(mapping)
  if vim.tbl_isempty(mapping) then
    return false
  end
  return mapping.lhs == '<Tab>' and M.has_snippet_stop() or M.has_menu() and not is_only_for_snippets(mapping)
end

return M
