"""`smol-lsp playground`: serves the page in editors/web, and lets it speak LSP to the server."""
