-- The options given to setup(). `settings` holds only what the user set; the server has the defaults.

local keep_out = require('smol.keep_out')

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
  local earlier = M.options.settings
  M.options = vim.tbl_deep_extend('force', vim.deepcopy(DEFAULTS), vim.deepcopy(options))
  M.tighten(earlier)
end

--- Takes from `settings` only what keeps more out.
function M.tighten(settings)
  M.options.settings = keep_out.tightened(M.options.settings, settings)
end

--- `enabled` is a switch here, and vim.NIL unsets anything.
function M.add(settings)
  local earlier = M.options.settings
  M.replace(settings)
  earlier.enabled = nil
  for name, value in pairs(settings) do
    if value == vim.NIL then
      earlier[name] = nil
    end
  end
  M.tighten(earlier)
end

function M.replace(settings)
  M.options.settings = vim.tbl_extend('force', M.options.settings, settings)
end

function M.disabled_languages()
  local languages = M.options.settings.disabledLanguages
  return type(languages) == 'table' and languages or type(languages) == 'string' and { languages } or {}
end

return M
