; grammar: json.language

(pair key: (_) @entry.key) @entry
