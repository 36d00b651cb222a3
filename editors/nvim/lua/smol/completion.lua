-- Asks for suggestions at the cursor, and shows, cycles and accepts them.
-- vim.lsp.inline_completion is not used: it waits a fixed 200 ms, and has no manual trigger.

local config = require('smol.config')
local ghost = require('smol.ghost')
local insertion = require('smol.insertion')
local keys = require('smol.keys')
local neighbours = require('smol.neighbours')
local server = require('smol.server')
local status = require('smol.status')
local suggestions = require('smol.suggestion')

local M = {}

--- Called when ghost text may have come or gone.
M.on_change = function() end

local INVOKED, AUTOMATIC = 1, 2

local offered, chosen = {}, 1 ---@type smol.Suggestion[], integer
local has_alternatives = false
--- The newest request. It stays once answered or dismissed, so that its place is not asked about twice.
local asked ---@type { place: smol.Place?, cancel: function?, by_hand: boolean? }?

--- Nil outside Insert mode, and while the completion menu's selection is in the text.
---@return smol.Place?
local function cursor_place()
  if vim.api.nvim_get_mode().mode:sub(1, 1) ~= 'i' or neighbours.is_previewing() then
    return nil
  end
  local row, column = unpack(vim.api.nvim_win_get_cursor(0))
  local line, buffer = vim.api.nvim_get_current_line(), vim.api.nvim_get_current_buf()
  return { buffer = buffer, row = row - 1, before = line:sub(1, column), after = line:sub(column + 1) }
end

local function bindings()
  local actions = {}
  for _, name in ipairs({ 'accept', 'accept_word', 'accept_line', 'next', 'previous', 'dismiss' }) do
    if config.options.keys[name] then
      actions[config.options.keys[name]] = M[name]
    end
  end
  return actions
end

--- Drops what no longer fits the text, and draws the rest.
---@return smol.Suggestion? shown
local function refresh()
  local place, fitting, position = cursor_place(), {}, nil
  for index, suggestion in ipairs(place and offered or {}) do
    fitting[#fitting + 1] = suggestions.followed_to(suggestion, place)
    if index == chosen then
      position = #fitting
    end
  end
  offered, chosen = fitting, math.max(position or 1, 1)
  if offered[chosen] then
    ghost.draw(offered[chosen], #offered > 1 and ('(%d/%d)'):format(chosen, #offered) or nil)
    keys.borrow('ghost', { i = bindings() })
  else
    ghost.clear()
    keys.give_back('ghost')
  end
  return offered[chosen]
end

local function supersede(request)
  if asked and asked.cancel then
    asked.cancel()
  end
  asked = request
end

local function offer(answers)
  offered, chosen = answers, 1
  refresh()
  M.on_change()
end

---@param on_answer fun(answers: smol.Suggestion[])
local function ask(kind, on_answer)
  local place, client = cursor_place(), server.attached()
  if not (place and client) then
    return false
  end
  local request, started = { place = place, by_hand = kind == INVOKED }, vim.uv.hrtime()
  supersede(request)
  local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
  params.context = { triggerKind = kind }
  local sent, id = client:request('textDocument/inlineCompletion', params, function(_, items)
    request.cancel = nil
    if asked == request and vim.deep_equal(place, cursor_place()) then
      status.timed((vim.uv.hrtime() - started) / 1e6)
      has_alternatives = kind == INVOKED
      on_answer(vim.tbl_map(function(item)
        return suggestions.from_item(item, place, client.offset_encoding)
      end, items or {}))
    end
  end, place.buffer)
  if sent then
    function request.cancel()
      client:cancel_request(id)
    end
  end
  return sent
end

function M.clear()
  supersede(nil)
  offer({})
end

--- A suggestion that is being typed through stays, and needs no request.
function M.follow_cursor()
  local shown = refresh()
  if not (asked and vim.deep_equal(asked.place, cursor_place())) then
    supersede(nil)
    if not shown then
      ask(AUTOMATIC, offer)
    end
  end
end

--- Automatic requests get nothing while the model loads. An invoked one waits by itself.
function M.model_became_ready()
  if not (asked and asked.by_hand) then
    supersede(nil)
    M.follow_cursor()
  end
end

--- What shows stays until its longer self has come.
function server.on_growth()
  if asked and not asked.by_hand and vim.deep_equal(asked.place, cursor_place()) then
    ask(AUTOMATIC, function(answers)
      local shown = refresh()
      if answers[1] and vim.startswith(answers[1].text, shown and shown.text or '') then
        offer(answers)
      end
    end)
  end
end

function M.is_visible()
  return refresh() ~= nil
end

local function ask_by_hand()
  return ask(INVOKED, function(answers)
    offer(answers)
    if #answers == 0 then
      server.explain()
    end
  end)
end

function M.trigger()
  if neighbours.is_previewing() then
    insertion.after_menus(ask_by_hand)
    return true
  end
  return ask_by_hand()
end

--- Asks for nothing until the cursor moves.
function M.stay_quiet()
  M.clear()
  asked = { place = cursor_place(), by_hand = true }
end

function M.dismiss()
  local was_visible, client = M.is_visible(), server.attached()
  if was_visible and client then
    client:notify('smol/dismissed', vim.lsp.util.make_position_params(0, client.offset_encoding))
  end
  M.stay_quiet()
  return was_visible
end

--- The rest stays on show. Where there is none, the server hears of the accept.
local function accepted(suggestion, text, covered)
  M.clear()
  if text ~= suggestion.text then
    local rest = { place = cursor_place(), text = suggestion.text:sub(#text + 1), covers = suggestion.covers - covered }
    has_alternatives = false
    offer({ vim.tbl_extend('force', suggestion, rest) })
  elseif suggestion.command and server.attached() then
    server.attached():exec_cmd(suggestion.command, { bufnr = suggestion.place.buffer })
  end
end

local function accept(amount)
  local suggestion = refresh()
  if not suggestion then
    return false
  end
  local text = suggestions.portion(suggestion.text, amount)
  local covered = suggestions.covered_by(suggestion, #text)
  local closers = text == suggestion.text and suggestion.closers or ''
  insertion.insert(text, suggestion.place.after:sub(1, covered), closers, function()
    accepted(suggestion, text, covered)
  end)
  return true
end

local function step(by)
  chosen = (chosen - 1 + by) % #offered + 1
  refresh()
end

--- An automatic request brings one suggestion, so the first step asks for the others.
local function cycle(by)
  local shown = refresh()
  if not shown then
    return false
  elseif has_alternatives then
    step(by)
    return true
  end
  return ask(INVOKED, function(answers)
    offer(vim.list.unique({ shown, unpack(answers) }, function(suggestion)
      return suggestion.text
    end))
    step(by)
  end)
end

function M.accept()
  return accept('all')
end

function M.accept_word()
  return accept('word')
end

function M.accept_line()
  return accept('line')
end

function M.next()
  return cycle(1)
end

function M.previous()
  return cycle(-1)
end

return M
