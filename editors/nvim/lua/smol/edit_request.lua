-- What is sent to ask for a next edit, and what its reply means in a buffer.

local M = {}

local LINES_AROUND = 2
local PAST_THE_END = 2 ^ 30

local function line_of(buffer, row)
  return vim.api.nvim_buf_get_lines(buffer, row, row + 1, false)[1] or ''
end

function M.errors_near_cursor()
  return vim.tbl_filter(function(each)
    return math.abs(each.lnum + 1 - vim.fn.line('.')) <= LINES_AROUND
  end, vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR }))
end

function M.params(client, is_invoked, sends_errors)
  local function as_diagnostic(each)
    local character = vim.str_utfindex(line_of(0, each.lnum), client.offset_encoding, each.col, false)
    local start = { line = each.lnum, character = character }
    return { range = { start = start, ['end'] = start }, message = each.message }
  end
  local params = vim.lsp.util.make_position_params(0, client.offset_encoding)
  local diagnostics = vim.tbl_map(as_diagnostic, sends_errors and M.errors_near_cursor() or {})
  params.context = { triggerKind = is_invoked and 1 or 2, diagnostics = diagnostics }
  return params
end

function M.place_in(buffer, position, encoding)
  return { position.line, vim.str_byteindex(line_of(buffer, position.line), encoding, position.character, false) }
end

---@param asked integer The buffer that it was asked for in.
---@return smol.Edit
function M.edit_from(item, asked, encoding)
  local uri, version, start = item.textDocument.uri, item.textDocument.version, item.range.start
  local edit = { uri = uri, text = item.text, is_jump = item.isJump, summary = item.summary ~= '' and item.summary or nil }
  edit.more = (item.remaining or 0) > 0 and (' (%d%s more)'):format(item.remaining, item.mayBeMore and '+' or '') or ''
  if type(version) ~= 'number' then
    edit.position, edit.from, edit.to = start, { start.line, 0 }, { start.line, 0 }
    return edit
  end
  -- An unnamed buffer can't be found by its URI.
  edit.buffer, edit.version = uri == vim.uri_from_bufnr(asked) and asked or vim.uri_to_bufnr(uri), version
  local function end_of(row)
    return M.place_in(edit.buffer, { line = row, character = PAST_THE_END }, encoding)
  end
  edit.from, edit.to = M.place_in(edit.buffer, start, encoding), M.place_in(edit.buffer, item.range['end'], encoding)
  -- The server counts an empty line after the last, which a buffer doesn't have.
  local last = vim.api.nvim_buf_line_count(edit.buffer) - 1
  if edit.from[1] > last then
    edit.from, edit.to, edit.text = end_of(last), end_of(last), '\n' .. item.text:gsub('\n$', '')
  elseif edit.to[1] > last then
    edit.from, edit.to = end_of(math.max(edit.from[1] - 1, 0)), end_of(last)
  end
  return edit
end

return M
