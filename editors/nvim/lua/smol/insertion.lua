-- Changes the line as typing does, so that `.` and counts repeat the change. nvim_buf_set_text() would not.

local neighbours = require('smol.neighbours')

local M = {}

local waiting = {} ---@type function[]

function M.resume()
  table.remove(waiting)()
end

--- The keys go in front of any that were typed ahead.
local function after_keys(keys, step)
  if keys == '' then
    return step()
  end
  table.insert(waiting, step)
  vim.api.nvim_feedkeys(vim.keycode(keys .. "<Cmd>lua require('smol.insertion').resume()<CR>"), 'in', false)
end

--- While completion lasts, CTRL-E and CTRL-N would take back whatever else was inserted.
function M.after_menus(step)
  after_keys(neighbours.close_menus(), step)
end

--- A paste is neither indented, wrapped nor given closers by other plugins.
---@param covered string The text after the cursor that `text` takes the place of.
---@param closers string They follow `text`, and the cursor stays in front of them.
function M.insert(text, covered, closers, on_done)
  M.after_menus(function()
    -- Setting this option starts a new undo step.
    vim.go.undolevels = vim.go.undolevels
    vim.api.nvim_paste(text .. closers, false, -1)
    local delete = ('<Del>'):rep(vim.fn.strcharlen(covered))
    local step_back = ('<C-G>U<Left>'):rep(vim.fn.strcharlen(closers))
    after_keys(delete .. step_back, on_done)
  end)
end

return M
