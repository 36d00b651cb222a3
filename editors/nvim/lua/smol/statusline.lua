-- The state in a few words.

local config = require('smol.config')
local known = require('smol.status')

return function()
  local status = known.now
  if status.state ~= 'error' and vim.list_contains(config.disabled_languages(), vim.bo.filetype) then
    return 'smol: off for ' .. vim.bo.filetype
  elseif status.state ~= 'ready' then
    return 'smol: ' .. status.state .. (status.state ~= 'error' and status.message:match(' %d+%%$') or '')
  end
  local latency = known.latency_ms and (' · %.0f ms'):format(known.latency_ms) or ''
  return ('smol: %s · %s%s'):format(vim.fs.basename(status.model), status.device, latency)
end
