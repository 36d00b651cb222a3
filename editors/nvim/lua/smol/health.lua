-- :checkhealth smol

local config = require('smol.config')
local program = require('smol.program')
local status = require('smol.status')

local M = {}

local DOCTOR_MILLISECONDS = 120000

local function run_doctor()
  local command = vim.tbl_filter(function(word)
    return word ~= '--stdio'
  end, program.command())
  table.insert(command, 'doctor')
  for _, name in ipairs({ 'model', 'device', 'precision', 'endpoint', 'endpointModel' }) do
    local value = config.options.settings[name]
    command[#command + 1] = type(value) == 'string' and ('--%s=%s'):format(name:gsub('%u', '-%0'):lower(), value) or nil
  end
  local result = vim.system(command, { text = true, cwd = vim.uv.os_homedir() }):wait(DOCTOR_MILLISECONDS)
  local report = vim.trim(result.stdout .. result.stderr)
  if result.code == 0 then
    vim.health.ok(report)
  else
    vim.health.error(report, 'Run :checkhealth smol again to check a fix.')
  end
end

function M.check()
  vim.health.start('Plugin')
  if vim.fn.has('nvim-0.12') == 0 then
    return vim.health.error('This plugin needs Neovim 0.12 or later.')
  elseif vim.fn.exists(':Smol') ~= 2 then
    vim.health.error('The plugin is not set up.', "Call require('smol').setup() in your configuration.")
  end
  if not program.command() then
    return vim.health.error(program.advice())
  end
  vim.health.ok('Program: ' .. program.command()[1])
  local state = status.now.state
  local report = ({ error = vim.health.error, off = vim.health.warn })[state] or vim.health.ok
  report(('State: %s. %s'):format(state, status.now.message))

  vim.health.start('smol-lsp doctor')
  if state == 'downloading' or state == 'loading' then
    vim.health.info('Not run while the model is loading.')
  else
    run_doctor()
  end
end

return M
