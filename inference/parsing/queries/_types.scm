(type_identifier) @variable
(nested_type_identifier module: (_) @receiver name: (_) @member)
(property_signature name: (property_identifier) @member @key)
(index_signature name: (_) @none)
; A parameter with a modifier is a field too.
(required_parameter [(accessibility_modifier) "readonly"] pattern: (identifier) @variable @member)

[
  (function_signature) (method_signature) (abstract_method_signature) (call_signature) (construct_signature)
  (function_type) (constructor_type) (internal_module)
] @function
[(type_alias_declaration) (conditional_type) (index_signature)] @scope
(abstract_class_declaration name: (_) @class.name (class_heritage)? @class.base) @class
(interface_declaration name: (_) @class.name (extends_type_clause)? @class.base) @class
(enum_declaration name: (_) @class.name) @class

(function_signature name: (_) @define @outer)
(method_signature name: (_) @define @outer)
(abstract_method_signature name: (_) @define @outer)
(abstract_class_declaration name: (_) @define @outer)
(interface_declaration name: (_) @define @outer)
(enum_declaration name: (_) @define @outer)
(type_alias_declaration name: (_) @define @outer)
(internal_module name: (identifier) @define @outer)
(required_parameter pattern: (identifier) @define)
(optional_parameter pattern: (identifier) @define)
(type_parameter name: (_) @define)
(mapped_type_clause name: (_) @define)
(infer_type . (type_identifier) @define)
(public_field_definition name: [(property_identifier) (private_property_identifier)] @define)
(interface_body (property_signature name: (property_identifier) @define))
(enum_body name: (property_identifier) @define)
(enum_assignment name: (property_identifier) @define)

(property_signature name: (_) @entry.key) @entry @declared
(public_field_definition name: (_) @entry.key) @entry @declared
(enum_assignment name: (_) @entry.key) @entry @variant
(enum_body name: (_) @entry.key @variant)
(union_type (literal_type (string)) @entry.key @variant)
