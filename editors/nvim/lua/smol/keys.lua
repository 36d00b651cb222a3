-- Borrows keys only while something is offered, so at any other time they do exactly what they did before.

local config = require('smol.config')
local neighbours = require('smol.neighbours')

local M = {}

---@class smol.Loan
---@field buffer integer
---@field mode string
---@field key string
---@field callback function
---@field previous table

local borrowed = {} ---@type smol.Loan[]
local borrower, borrowed_in ---@type string?, string?

local function mapping_of(key, mode)
  return vim.fn.maparg(key, mode, false, true)
end

--- Does nothing if someone else has them now.
function M.give_back(owner)
  if owner ~= borrower then
    return
  end
  for _, loan in ipairs(borrowed) do
    if vim.api.nvim_buf_is_valid(loan.buffer) then
      vim.api.nvim_buf_call(loan.buffer, function()
        -- Another plugin may have mapped the key since.
        if mapping_of(loan.key, loan.mode).callback == loan.callback then
          vim.keymap.del(loan.mode, loan.key, { buffer = loan.buffer })
          if loan.previous.buffer == 1 then
            vim.fn.mapset(loan.previous)
          end
        end
      end)
    end
  end
  borrowed, borrower = {}, nil
end

local function borrow_one(owner, mode, key, action)
  local loan = { buffer = vim.api.nvim_get_current_buf(), mode = mode, key = key, previous = mapping_of(key, mode) }
  -- Not an <expr> mapping: Neovim can evaluate those before the keys typed ahead of them are in the buffer.
  function loan.callback()
    local count = mode == 'n' and vim.v.count > 0 and vim.v.count or ''
    -- nvim-cmp keeps a mapping that it finds as its fallback. Passing the key back would loop.
    local is_fallback = mapping_of(key, mode).callback ~= loan.callback
    local is_needed = key == config.options.keys.accept and neighbours.need(loan.previous)
    if is_needed or not action() then
      M.give_back(owner)
      vim.api.nvim_feedkeys(count .. vim.keycode(key), is_fallback and 'in' or 'im', false)
    end
  end
  vim.keymap.set(mode, key, loan.callback, { buffer = loan.buffer, desc = 'smol-lsp' })
  table.insert(borrowed, loan)
end

---@param actions table<string, table<string, fun(): boolean>> By mode and key. One that returns false passes its key on.
function M.borrow(owner, actions)
  -- Only for the present mode, as other plugins make their mappings on entering Insert mode, around any that they find.
  local mode = vim.api.nvim_get_mode().mode:sub(1, 1)
  if owner == borrower and mode == borrowed_in then
    return
  end
  M.give_back(borrower)
  borrower, borrowed_in = owner, mode
  for key, action in pairs(actions[mode] or {}) do
    borrow_one(owner, mode, key, action)
  end
end

return M
