; grammar: toml.language

(pair . (_) @entry.key) @entry
(table . (_) @entry.key) @entry
