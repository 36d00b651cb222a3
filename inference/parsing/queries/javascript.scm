; grammar: javascript.language
; inherits: _script _jsx

(formal_parameters (identifier) @define)
(field_definition property: [(property_identifier) (private_property_identifier)] @define)

(field_definition property: (_) @entry.key) @declared
