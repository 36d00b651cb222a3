"""The files of the page that `smol-lsp playground` serves."""
