-- The plugin's own copy of the server: a virtual environment made from the plugin's checkout.

local plan = require('smol.install_plan')

local M = {}

local SOURCE_FOLDERS = { 'inference', 'models', 'server' }
local RECEIPT_VERSION = 1
local STOP_MS = 15000

local folder = vim.fs.joinpath(vim.fn.stdpath('data'), 'smol-lsp')
--- Written last, so that an install which was cut short is never started.
local receipt_file = vim.fs.joinpath(folder, 'receipt.json')

local log = vim.fs.joinpath(vim.fn.stdpath('state'), 'smol-lsp-install.log')

---@return { version: integer, sources: string, cuda: boolean }?
local function receipt()
  local is_whole, value = pcall(function()
    return vim.json.decode(vim.fn.readblob(receipt_file))
  end)
  return is_whole and value or nil
end

--- Changes with the server's code, and not with the docs or this plugin.
local function hash_of_sources()
  local files = { 'pyproject.toml' }
  for _, top in ipairs(SOURCE_FOLDERS) do
    for name in vim.fs.dir(vim.fs.joinpath(plan.checkout, top), { depth = 8 }) do
      files[#files + 1] = (name:find('%.py$') or name:find('%.toml$')) and vim.fs.joinpath(top, name) or nil
    end
  end
  table.sort(files)
  return vim.fn.sha256(table.concat(vim.tbl_map(function(name)
    return name .. vim.fn.readblob(vim.fs.joinpath(plan.checkout, name))
  end, files)))
end

--- Nil also where the Python that it was made from has gone.
---@return string?
function M.program()
  local is_installed = receipt() and vim.fn.executable(plan.script(folder, 'python')) == 1
  return is_installed and plan.script(folder, 'smol-lsp') or nil
end

function M.is_outdated()
  return receipt().sources ~= hash_of_sources()
end

--- The engine outlives its windows, and may be running from this folder.
local function remove_folder()
  if M.program() then
    vim.system({ M.program(), 'stop' }):wait(STOP_MS)
  end
  vim.fs.rm(folder, { recursive = true, force = true })
end

--- setuptools would build in the checkout, and later pack deleted files that linger there.
local function build_elsewhere()
  local scratch = vim.fn.tempname()
  local file = vim.fs.joinpath(scratch, 'setup.cfg')
  vim.fn.mkdir(scratch)
  vim.fn.writefile({ '[build]', 'build_base = ' .. scratch, '[egg_info]', 'egg_base = ' .. scratch }, file)
  return { DIST_EXTRA_CONFIG = file }
end

--- Suspends the running coroutine until the command has ended.
local function succeeds(command, on_progress)
  local caller = coroutine.running()
  local on_output = vim.schedule_wrap(function(_, text)
    local lines = vim.split(text or '', '\n')
    vim.fn.writefile(lines, log, 'ab')
    for line in vim.iter(lines):filter(plan.is_progress) do
      on_progress(vim.trim(line))
    end
  end)
  local options = { cwd = vim.uv.os_homedir(), env = build_elsewhere(), stdout = on_output, stderr = on_output }
  -- jobstart() refuses an app execution alias on Windows.
  local process = vim.system(command, options, vim.schedule_wrap(function(result)
    assert(coroutine.resume(caller, result.code == 0 and result.signal == 0))
  end))
  local on_leaving = vim.api.nvim_create_autocmd('VimLeavePre', {
    callback = function()
      process:kill('sigterm')
    end,
  })
  local has_succeeded = coroutine.yield()
  vim.api.nvim_del_autocmd(on_leaving)
  return has_succeeded
end

---@return string? problem
local function run(stages, with_cuda, on_progress)
  local sources = hash_of_sources()
  vim.fn.mkdir(vim.fs.dirname(log), 'p')
  vim.fn.writefile({}, log)
  for _, stage in ipairs(stages) do
    local commands = plan.commands(stage, folder, with_cuda)
    if not commands then
      return plan.messages.noPython
    elseif stage == 'create' then
      remove_folder()
    end
    for _, command in ipairs(commands) do
      if not succeeds(command, on_progress) then
        return ('%s The log is %s.'):format(plan.messages[stage], log)
      end
    end
  end
  vim.fn.writefile({ vim.json.encode({ version = RECEIPT_VERSION, sources = sources, cuda = with_cuda }) }, receipt_file)
end

---@param on_done fun(problem: string?)
local function in_background(stages, with_cuda, on_progress, on_done)
  coroutine.wrap(function()
    on_done(select(2, pcall(run, stages, with_cuda, on_progress)))
  end)()
end

function M.install(with_cuda, on_progress, on_done)
  in_background({ 'create', 'install' }, with_cuda, on_progress, on_done)
end

--- The packages that it depends on stay, so this downloads little.
function M.update(on_progress, on_done)
  in_background({ 'update' }, receipt().cuda, on_progress, on_done)
end

function M.remove()
  remove_folder()
  vim.fs.rm(log, { force = true })
end

return M
