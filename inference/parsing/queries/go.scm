; grammar: go.language

(source_file) @shared
[(identifier) (type_identifier) (package_identifier)] @variable
(field_identifier) @member
(package_clause (_) @none)
(selector_expression operand: (_) @receiver field: (_) @member)
(qualified_type package: (_) @receiver name: (_) @member)
(keyed_element key: (literal_element (identifier) @member @key))
(composite_literal type: (_) @receiver body: (_ (keyed_element key: (literal_element (identifier) @member))))
(composite_literal type: (map_type) body: (_ (keyed_element key: (literal_element (identifier) @variable))))

[(function_declaration) (method_declaration) (func_literal) (function_type) (method_elem)] @function
(_ parameters: (_) body: (block) @transparent)
[
  (block) (if_statement) (for_statement) (expression_switch_statement) (type_switch_statement)
  (expression_case) (type_case) (default_case) (communication_case)
] @scope
(type_spec name: (_) @class.name) @class
(method_declaration
  receiver: (_ (_ type: [(type_identifier) @receiver (_ . (type_identifier) @receiver)]))
  name: (_) @member @define)

(function_declaration name: (_) @define @outer)
(type_spec name: (_) @define @outer)
(type_alias name: (_) @define)
(method_elem name: (_) @define @outer)
(field_declaration name: (_) @member @key @define)
(type_parameter_declaration (identifier) @define)
(parameter_declaration (identifier) @define)
(variadic_parameter_declaration (identifier) @define)
(const_spec (identifier) @define)
(var_spec (identifier) @define)
(statement_list (var_declaration (var_spec (identifier) @define) @after))
(short_var_declaration left: (_ (identifier) @define)) @after
(range_clause left: (_ (identifier) @define) ":=") @after
(receive_statement left: (_ (identifier) @define) ":=") @after
(type_switch_statement alias: (_ (identifier) @define) value: (_) @after)
(import_spec) @import
(import_spec name: (package_identifier) @define)

(call_expression function: [(identifier) @callee (selector_expression field: (_) @callee)] arguments: (_) @arguments)
(_ name: (_) @callee parameters: (parameter_list) @parameters)

(keyed_element key: (_) @entry.key) @entry @initialiser
; A literal may leave a field out.
(field_declaration name: (_) @entry.key) @entry @declared @optional
(const_spec name: (identifier) @entry.key) @variant
(expression_case value: (_ (_) @entry.key)) @entry @arm
(import_spec path: (_) @entry.key) @entry
