; grammar: css.language

(declaration (property_name) @entry.key) @entry
