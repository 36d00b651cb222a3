; grammar: rust.language

[(identifier) (type_identifier)] @variable
(field_identifier) @member @field
[(shorthand_field_identifier) (shorthand_field_initializer)] @field
(lifetime (_) @none)
(label (_) @none)
(field_expression value: (_) @receiver field: (_) @member)
(scoped_identifier path: (_) @receiver name: (_) @member)
(scoped_type_identifier path: (_) @receiver name: (_) @member)
(struct_expression name: (_) @receiver body: (_ (field_initializer field: (_) @member)))
(struct_pattern type: (_) @receiver (field_pattern name: (field_identifier) @member))
((struct_expression name: (_) @receiver body: (_ (shorthand_field_initializer (identifier) @variable @member)))
  (#set! shorthand "{key}: {value}"))
((struct_pattern type: (_) @receiver (field_pattern name: (shorthand_field_identifier) @variable @member))
  (#set! shorthand "{key}: {value}"))
(use_declaration argument: (scoped_identifier path: (_) @receiver name: (_) @variable @member))
(scoped_use_list path: (_) @receiver list: (_ (identifier) @variable @member))
(use_list (scoped_identifier path: (_) @receiver name: (_) @variable @member))
(use_as_clause path: (identifier) @member)
(enum_variant name: (_) @member)
(impl_item body: (_ (_ name: (_) @member)))
(trait_item body: (_ (_ name: (_) @member)))
; A macro's arguments are only tokens, so their neighbours must tell what they are.
(token_tree (_) @receiver . ["." "::"] . (identifier) @member)
(token_tree "." . (identifier) @field)
(token_tree "{" (identifier) @member @key @field . ":")
(attribute [(identifier) @none (token_tree ["(" ","] . (identifier) @none)])
((token_tree (string_literal) @variable) (#set! after "(?<![{])[{]"))

[(function_item) (function_signature_item) (closure_expression)] @function
[(block) (match_arm) (for_expression) (if_expression) (while_expression) (mod_item)] @scope
(if_expression alternative: (_) @outer)
(impl_item trait: (_)? @class.base type: (_) @class.name) @class
(trait_item name: (_) @class.name) @class
(struct_item name: (_) @class.name) @class
(enum_item name: (_) @class.name) @class

(function_item name: (_) @define @outer)
(function_signature_item name: (_) @define @outer)
(struct_item name: (_) @define @outer)
(enum_item name: (_) @define @outer)
(trait_item name: (_) @define @outer)
(mod_item name: (_) @define @outer)
(type_item name: (_) @define)
(const_item name: (_) @define)
(static_item name: (_) @define)
(macro_definition name: (_) @define)
(enum_variant name: (_) @define)
(field_declaration name: (_) @member @key @define)
(type_parameter name: (_) @define)
(shorthand_field_identifier) @define
(closure_parameters (identifier) @define)
; In a pattern, a name with a capital is a variant or a constant.
([
  (_ pattern: (identifier) @define)
  (match_pattern . (identifier) @define)
  (tuple_pattern (identifier) @define)
  (tuple_struct_pattern "(" (identifier) @define)
  (slice_pattern (identifier) @define)
  (captured_pattern (identifier) @define)
  (reference_pattern (identifier) @define)
  (ref_pattern (identifier) @define)
  (mut_pattern (identifier) @define)
] (#match? @define "^[a-z_]"))
(let_declaration pattern: (_) @shadows) @after
(let_condition pattern: (_) @shadows) @after
(for_expression pattern: (_) @shadows value: (_) @after)
(use_declaration) @import
(use_declaration argument: (scoped_identifier name: (_) @define))
(use_list [(identifier) @define (scoped_identifier name: (_) @define)])
(use_as_clause alias: (_) @define)
(scoped_use_list path: (scoped_identifier name: (_) @variable @member @define) list: (use_list (self)))

(call_expression
  function: [(identifier) @callee (field_expression field: (_) @callee) (scoped_identifier name: (_) @callee)]
  arguments: (_) @arguments)
(_ name: (_) @callee parameters: (parameters) @parameters)

(field_initializer field: (_) @entry.key) @entry @initialiser
(shorthand_field_initializer) @entry.key @entry @initialiser
(field_declaration name: (_) @entry.key) @entry @declared
(enum_variant name: (_) @entry.key) @entry @variant
(match_arm pattern: (_) @entry.key) @entry @arm
(use_list (identifier) @entry.key @entry)
