-- The server's last `smol/status`, or the plugin's own where no server runs.

local M = {}

M.now = { state = 'idle', message = 'The server starts with the first file.' }
M.latency_ms = nil ---@type number?

function M.tell(message, level)
  vim.notify('smol-lsp: ' .. message, level)
end

function M.set(status)
  if status.model and status.state == 'downloading' and M.now.state ~= 'downloading' then
    M.tell(('Downloading %s. :Smol shows how far it is.'):format(status.model))
  end
  M.now, M.latency_ms = status, nil
  vim.api.nvim_exec_autocmds('User', { pattern = 'SmolStatus', modeline = false, data = status })
  vim.cmd.redrawstatus({ bang = true })
end

function M.fail(message)
  M.set({ state = 'error', message = message })
  vim.schedule(function()
    M.tell(message, vim.log.levels.WARN)
  end)
end

function M.timed(milliseconds)
  M.latency_ms = milliseconds
  vim.cmd.redrawstatus()
end

return M
