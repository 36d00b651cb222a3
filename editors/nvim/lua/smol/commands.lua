-- :Smol and its subcommands.

local completion = require('smol.completion')
local config = require('smol.config')
local server = require('smol.server')
local status = require('smol.status')
local statusline = require('smol.statusline')

local M = {}

local function configure(settings, news)
  completion.clear()
  config.replace(settings)
  server.send_settings()
  status.tell(news)
end

local function turn(on)
  configure({ enabled = on }, ('Suggestions are %s.'):format(on and 'on' or 'off'))
end

local subcommands = { explain = server.explain, install = server.install, uninstall = server.uninstall }

function subcommands.edit()
  require('smol.next_edit').trigger()
end

function subcommands.status()
  vim.notify(('%s. %s'):format(statusline(), status.now.message))
end

function subcommands.enable()
  turn(true)
end

function subcommands.disable()
  turn(false)
end

function subcommands.toggle()
  -- The server's word counts where the plugin has none, as its config.toml can turn it off.
  local enabled = vim.F.if_nil(config.options.settings.enabled, status.now.state ~= 'off')
  turn(not enabled)
end

subcommands['toggle-language'] = function()
  local language, disabled = vim.bo.filetype, config.disabled_languages()
  local was_off = vim.list_contains(disabled, language)
  local languages = vim.tbl_filter(function(each)
    return each ~= language
  end, disabled)
  languages[#languages + 1] = not was_off and language or nil
  local state = was_off and 'on for %s, unless config.toml disables it.' or 'off for %s.'
  local news = 'Suggestions are ' .. state:format(language)
  configure({ disabledLanguages = languages }, news)
end

function subcommands.model(name)
  if name ~= '' then
    -- The server runs in another folder.
    local model = name:find('^%.%.?/') and vim.fs.normalize(vim.fs.abspath(name)) or name
    return configure({ model = model }, ('The model is now %s.'):format(model))
  end
  server.request('smol/models', function(catalog)
    local function describe(entry)
      return ('%s (%s). %s'):format(entry.name, entry.licence, entry.summary)
    end
    vim.ui.select(catalog, { prompt = 'Model', format_item = describe }, function(entry)
      if entry then
        subcommands.model(entry.name)
      end
    end)
  end)
end

function subcommands.prompt()
  server.request('smol/prompt', function(prompt)
    vim.cmd('new | setlocal buftype=nofile bufhidden=wipe noswapfile nobuflisted nomodeline')
    vim.api.nvim_buf_set_lines(0, 0, -1, true, vim.split(prompt.text, '\n'))
    vim.bo.modifiable = false
  end)
end

function subcommands.restart()
  completion.clear()
  server.restart()
end

function subcommands.log()
  vim.cmd.tabnew(vim.fn.fnameescape(vim.lsp.log.get_filename()))
end

local function names()
  return vim.fn.sort(vim.tbl_keys(subcommands))
end

local function run(command)
  local name, argument = command.args:match('^(%S*)%s*(.-)%s*$')
  local subcommand = subcommands[name == '' and 'status' or name]
  if not subcommand then
    return vim.notify('smol-lsp: :Smol takes one of ' .. table.concat(names(), ', '), vim.log.levels.WARN)
  end
  subcommand(argument)
end

local function complete(start, line)
  return vim.tbl_filter(function(name)
    return vim.startswith(name, start) and not line:find('Smol%s+%S+%s')
  end, names())
end

function M.create()
  vim.api.nvim_create_user_command('Smol', run, { nargs = '*', complete = complete, desc = 'Control smol-lsp' })
end

return M
