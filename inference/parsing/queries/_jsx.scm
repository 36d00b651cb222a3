(jsx_attribute (property_identifier) @member @key)
(jsx_attribute . (property_identifier) @entry.key) @entry
; A tag in lower case is the browser's.
((jsx_opening_element name: (identifier) @none) (#match? @none "^[a-z]"))
((jsx_closing_element name: (identifier) @none) (#match? @none "^[a-z]"))
((jsx_self_closing_element name: (identifier) @none) (#match? @none "^[a-z]"))
