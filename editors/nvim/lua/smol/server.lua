-- One server for all buffers and projects, as each would hold a copy of the model.

local config = require('smol.config')
local program = require('smol.program')
local status = require('smol.status')

local M = {}

local STOP_MS = 2000
local PROJECT_MARKERS = { '.hg', '.jj', '.svn', 'Cargo.toml', 'go.mod', 'package.json', 'pyproject.toml' }

--- Called when the server has more of the suggestion at the cursor.
M.on_growth = function() end

local client_id ---@type integer?
--- After a failure only :Smol restart tries again, or each new buffer would repeat the message.
local has_tried = false

--- The server reads a project's files, and Neovim may have been started anywhere, such as in Downloads.
---@return string?
local function current_project()
  local folder = vim.fn.getcwd()
  local is_marked = vim.iter(PROJECT_MARKERS):any(function(name)
    return vim.uv.fs_stat(vim.fs.joinpath(folder, name)) ~= nil
  end)
  return is_marked and folder or nil
end

local function announce_project(client, buffer)
  local root = vim.fs.root(buffer, '.git') or current_project()
  if not root then
    return
  end
  client.workspace_folders = client.workspace_folders or {}
  for _, known in ipairs(client.workspace_folders) do
    if known.name == root then
      return
    end
  end
  local folder = { uri = vim.uri_from_fname(root), name = root }
  table.insert(client.workspace_folders, folder)
  client:notify('workspace/didChangeWorkspaceFolders', { event = { added = { folder }, removed = {} } })
end

local function start_client()
  -- vim.lsp.start() doesn't look at what vim.lsp.config() was given.
  config.tighten(vim.tbl_get(vim.lsp.config.smol or {}, 'settings', 'smol') or {})
  return vim.lsp.start({
    name = 'smol',
    cmd = program.command(),
    -- In a project's folder, a model named `owner/name` could resolve to a folder that the project ships.
    cmd_cwd = vim.uv.os_homedir(),
    settings = { smol = config.options.settings },
    capabilities = { experimental = { smol = { closePairs = true, growth = true, nextEdits = true, jumps = true } } },
    flags = { debounce_text_changes = 0 },
    handlers = {
      ['smol/status'] = function(_, params, context)
        if context.client_id == client_id then
          status.set(params)
        end
      end,
      ['smol/suggestionGrew'] = function()
        M.on_growth()
      end,
      ['window/showMessage'] = function(_, params)
        vim.notify(params.message, vim.log.levels.WARN)
      end,
    },
    on_init = function(client)
      -- Or vim.lsp.inline_completion, if it is on for another server, would draw each suggestion a second time.
      client.server_capabilities.inlineCompletionProvider = nil
    end,
    on_attach = announce_project,
    on_exit = vim.schedule_wrap(function(_, _, id)
      if id == client_id and vim.v.exiting == vim.NIL then
        client_id = nil
        status.fail('The server stopped. See :Smol log and :checkhealth smol, then run :Smol restart.')
      end
    end),
  }, { attach = false })
end

---@return vim.lsp.Client?
function M.client()
  return client_id and vim.lsp.get_clients({ id = client_id })[1]
end

--- The client, if it serves the current buffer.
---@return vim.lsp.Client?
function M.attached()
  return client_id and vim.lsp.get_clients({ id = client_id, bufnr = 0 })[1]
end

local function stop()
  local client = client_id and vim.lsp.get_client_by_id(client_id)
  client_id = nil
  if client then
    client:stop(STOP_MS)
    -- Windows lets nobody update or remove a program that is running.
    vim.wait(STOP_MS, function()
      return not vim.lsp.get_client_by_id(client.id)
    end)
  end
end

local function start()
  stop()
  status.set({ state = 'idle', message = 'The server is starting.' })
  client_id = start_client()
  if not client_id then
    return status.fail('The server did not start. Check `cmd`, then run :Smol restart.')
  end
  M.attach(vim.api.nvim_get_current_buf())
end

function M.restart()
  has_tried = true
  stop()
  program.prepare(start)
end

function M.install()
  has_tried = true
  program.install(start)
end

function M.uninstall()
  has_tried = true
  stop()
  program.uninstall()
end

function M.attach(buffer)
  if vim.bo[buffer].buftype ~= '' then
    return
  elseif not has_tried then
    return M.restart()
  elseif not (client_id and vim.lsp.get_client_by_id(client_id)) then
    return
  end
  -- The server knows a buffer by the name and filetype it was opened with, and all unnamed ones share a name.
  local opened_as = { vim.api.nvim_buf_get_name(buffer), vim.bo[buffer].filetype }
  for other in pairs(vim.lsp.get_client_by_id(client_id).attached_buffers) do
    local known = vim.b[other].smol_opened_as or {}
    if other == buffer and not vim.deep_equal(known, opened_as) or other ~= buffer and known[1] == opened_as[1] then
      vim.lsp.buf_detach_client(other, client_id)
    end
  end
  vim.b[buffer].smol_opened_as = opened_as
  vim.lsp.buf_attach_client(buffer, client_id)
end

function M.detach(buffer)
  if client_id and vim.lsp.buf_is_attached(buffer, client_id) then
    vim.lsp.buf_detach_client(buffer, client_id)
  end
end

function M.send_settings()
  local client = client_id and vim.lsp.get_client_by_id(client_id)
  if client then
    client.settings = { smol = config.options.settings }
    if client.initialized then
      client:notify('workspace/didChangeConfiguration', { settings = client.settings })
    end
  end
  vim.cmd.redrawstatus({ bang = true })
end

--- Says why there is no answer, where there is none.
function M.request(method, on_result, params)
  local client = M.client()
  if not client then
    return status.tell(status.now.message, vim.log.levels.WARN)
  end
  client:request(method, params or vim.empty_dict(), function(problem, result)
    if problem then
      return status.tell(problem.message, vim.log.levels.WARN)
    end
    on_result(result)
  end)
end

--- A second line makes Neovim wait for a key, which would stop the typing.
function M.explain()
  if M.client() and not M.attached() then
    return status.tell(vim.bo.buftype == '' and 'Nothing has been typed here yet.' or 'Only files get suggestions.')
  end
  M.request('smol/explain', function(explanation)
    local headline, is_typing = explanation.headline, vim.fn.mode() == 'i'
    status.tell(is_typing and headline.cause or headline.cause .. '\n' .. headline.remedy)
  end, vim.lsp.util.make_position_params(0, 'utf-16'))
end

return M
