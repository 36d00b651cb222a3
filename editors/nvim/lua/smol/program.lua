-- Which program to start. Where there is none, this offers to install one, and keeps that up to date.

local config = require('smol.config')
local own = require('smol.own_server')
local plan = require('smol.install_plan')
local status = require('smol.status')

local M = {}

local NOT_INSTALLED = 'The server is not installed. Run :Smol install.'

local is_installing = false

local function is_on_path()
  return vim.fn.executable(config.options.cmd[1]) == 1
end

--- A `cmd` that names another program is never replaced.
local function may_use_own()
  return config.options.cmd[1] == 'smol-lsp' and plan.has_checkout and not is_on_path()
end

---@return string[]?
function M.command()
  local name = config.options.cmd[1]
  local program = is_on_path() and vim.fs.abspath(vim.fn.exepath(name)) or may_use_own() and own.program()
  return program and { program, unpack(config.options.cmd, 2) } or nil
end

--- What to do where there is no command.
function M.advice()
  if not may_use_own() then
    return ('`%s` was not found. Put it on the PATH or correct `cmd`, then run :Smol restart.'):format(config.options.cmd[1])
  end
  return #plan.offers() == 0 and plan.messages.unsupported or NOT_INSTALLED
end

--- Gives the two callbacks of an install or an update.
local function with_progress(title, on_done)
  local function show(line, state)
    -- A longer line would ask for Enter, and so would one below the question or an earlier message.
    vim.cmd.redraw()
    local text = vim.fn.strcharpart(line, 0, vim.v.echospace - #title - 4)
    local options = { kind = 'progress', id = 'smol.install', source = 'smol', title = title, status = state }
    vim.api.nvim_echo({ { text } }, false, options)
  end
  local function on_progress(line)
    status.set({ state = 'downloading', message = ('%s: %s'):format(title, line) })
    show(line, 'running')
  end
  is_installing = true
  on_progress('starting')
  return on_progress, function(problem)
    is_installing = false
    show(problem and 'failed' or 'done', problem and 'failed' or 'success')
    on_done(problem)
  end
end

--- Asks first, with the size.
function M.install(on_installed)
  if not may_use_own() then
    return status.tell(('The plugin runs `%s`, which it does not manage.'):format(config.options.cmd[1]))
  end
  local offers = plan.offers()
  if is_installing or #offers == 0 then
    return status.tell(is_installing and status.now.message or plan.messages.unsupported, vim.log.levels.WARN)
  end
  local function on_done(problem)
    if problem then
      return status.fail(problem .. ' :Smol install tries again.')
    end
    on_installed()
  end
  local function label(offer)
    return offer.label
  end
  vim.ui.select(offers, { prompt = "Install smol-lsp's server?", format_item = label }, function(offer)
    if offer then
      own.install(offer.with_cuda, with_progress('Installing smol-lsp', on_done))
    end
  end)
end

function M.uninstall()
  if is_installing then
    return status.tell(status.now.message, vim.log.levels.WARN)
  end
  own.remove()
  status.set({ state = 'idle', message = M.command() and 'The server is stopped.' or NOT_INSTALLED })
  status.tell("The plugin's own server is removed. The models stay; docs/install.md says where.")
end

local function offer_install(on_installed)
  status.set({ state = 'idle', message = NOT_INSTALLED })
  -- The question would take keys that were meant as text, and a script has nobody to answer it.
  if vim.fn.mode() == 'n' and #vim.api.nvim_list_uis() > 0 then
    M.install(on_installed)
  else
    status.tell(NOT_INSTALLED)
  end
end

--- Calls back once there is a command, which may be never.
function M.prepare(on_ready)
  if is_installing then
    return
  elseif not M.command() and M.advice() == NOT_INSTALLED then
    return offer_install(on_ready)
  elseif not M.command() then
    return status.fail(M.advice())
  elseif may_use_own() and own.is_outdated() then
    return own.update(with_progress('Updating smol-lsp', function(problem)
      if problem then
        status.tell(problem, vim.log.levels.WARN)
      end
      on_ready()
    end))
  end
  on_ready()
end

return M
