-- What editors/install.json, which VS Code's extension follows too, means on this machine.

local M = {}

M.checkout = vim.fs.normalize(vim.fs.abspath(debug.getinfo(1, 'S').source:sub(2)) .. '/../../../../..')

local plan_file = M.checkout .. '/editors/install.json'

--- Not where someone copied the plugin's folder alone.
M.has_checkout = vim.fn.filereadable(plan_file) == 1

local plan = M.has_checkout and vim.json.decode(vim.fn.readblob(plan_file)) or {}

M.messages = plan.messages

--- On Windows, exepath() looks in the current folder, and misses an app execution alias such as the Store's python.exe.
local function find_on_windows(name)
  for folder in vim.gsplit(vim.env.PATH or '', ';', { trimempty = true }) do
    local path = vim.fs.joinpath(folder, name .. '.exe')
    local found = vim.fn.isabsolutepath(path) == 1 and vim.uv.fs_lstat(path)
    if found and found.type ~= 'directory' then
      return path
    end
  end
end

--- A full path, so that nothing in a project's folder can stand in for the program.
local function find_program(name)
  if vim.fn.has('win32') == 1 then
    return find_on_windows(name)
  end
  return vim.fn.executable(name) == 1 and vim.fs.abspath(vim.fn.exepath(name)) or nil
end

local function output_of(command)
  local has_started, process = pcall(vim.system, command, { text = true, cwd = vim.uv.os_homedir() })
  local result = has_started and process:wait() or {}
  return result.code == 0 and result.stdout or nil
end

--- On Linux it is glibc's version that counts. musl has none.
local function is_new_enough(platform, release)
  if platform.system == 'Linux' then
    local getconf = find_program('getconf')
    if not getconf then
      return true
    end
    release = output_of({ getconf, 'GNU_LIBC_VERSION' }) or '0.0'
  end
  local major, minor = release:match('(%d+)%.(%d+)')
  return vim.version.ge({ tonumber(major), tonumber(minor) }, platform.least)
end

local function this_platform()
  local about = vim.uv.os_uname()
  -- On Windows, libuv before 1.52 calls Arm "unknown".
  local machine = vim.fn.has('win32') == 1 and vim.env.PROCESSOR_ARCHITECTURE == 'ARM64' and 'arm64' or about.machine
  return vim.iter(plan.platforms):find(function(platform)
    local is_this = platform.system == about.sysname and platform.machine == machine
    return is_this and is_new_enough(platform, about.release)
  end)
end

--- The ways to install, or none where the platform is not supported.
---@return { label: string, with_cuda: boolean }[]
function M.offers()
  local platform, offers = this_platform(), {}
  local function add(name, megabytes, with_cuda)
    local label = ('%s (%d MB of packages, then a %d MB model)'):format(name, megabytes, plan.modelMegabytes)
    table.insert(offers, { label = label, with_cuda = with_cuda })
  end
  if platform then
    add('Install', platform.megabytes, false)
    if platform.cudaMegabytes and find_program('nvidia-smi') then
      add('Install with CUDA', platform.cudaMegabytes, true)
    end
  end
  return offers
end

local function find_python()
  return vim.iter(plan.pythonPrograms):map(find_program):find(function(python)
    return output_of({ python, '-I', '-c', plan.pythonCheck }) ~= nil
  end)
end

function M.script(folder, name)
  return vim.fn.has('win32') == 1 and ('%s/Scripts/%s.exe'):format(folder, name) or ('%s/bin/%s'):format(folder, name)
end

--- Nil where there is neither uv nor a Python that has wheels.
---@param stage 'create'|'install'|'update'
---@return string[][]?
function M.commands(stage, folder, with_cuda)
  local uv = find_program('uv')
  local program = uv or (stage ~= 'create' and M.script(folder, 'python')) or find_python()
  local requirement = M.checkout .. (with_cuda and '[cuda]' or '')
  local pythons = (this_platform() or {}).python or plan.python
  local values = { ['{pythons}'] = pythons, ['{folder}'] = folder, ['{requirement}'] = requirement }
  local function command(words)
    return vim.list_extend({ program }, vim.tbl_map(function(word)
      return values[word] or word
    end, words))
  end
  return program and vim.tbl_map(command, plan[uv and 'uv' or 'pip'][stage])
end

--- Whether a line of an installer's output tells a user how far it is.
function M.is_progress(line)
  return vim.list_contains(plan.progressWords, line:match('%S+'))
end

return M
