"""`smol-lsp serve`: the HTTP front, and the requests by which the engine answers it."""
