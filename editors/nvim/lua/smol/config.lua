-- The options given to setup(). `settings` holds only what the user set; the server has the defaults.

local M = {}

local DEFAULTS = {
  cmd = { 'smol-lsp', '--stdio' },
  keys = {
    accept = '<Tab>',
    accept_word = '<M-Right>',
    accept_line = '<M-Down>',
    next = '<M-]>',
    previous = '<M-[>',
    dismiss = '<C-]>',
    dismiss_edit = '<Esc>',
    trigger = '<M-\\>',
  },
  settings = {},
}

M.options = vim.deepcopy(DEFAULTS)

local function warn_of_unknown(given, known, hint)
  for name in pairs(given) do
    if known[name] == nil then
      vim.notify(('smol-lsp: `%s` is not %s. See :help smol-setup.'):format(name, hint), vim.log.levels.WARN)
    end
  end
end

function M.set(options)
  vim.validate('options', options, 'table')
  for name in pairs(DEFAULTS) do
    vim.validate(name, options[name], 'table', true)
  end
  warn_of_unknown(options, DEFAULTS, "an option (the server's go in `settings`)")
  warn_of_unknown(options.keys or {}, DEFAULTS.keys, 'an action')
  M.options = vim.tbl_deep_extend('force', vim.deepcopy(DEFAULTS), vim.deepcopy(options))
end

function M.disabled_languages()
  local languages = M.options.settings.disabledLanguages
  return type(languages) == 'table' and languages or {}
end

return M
