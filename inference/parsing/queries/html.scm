; grammar: html.language

(attribute (attribute_name) @entry.key) @entry
