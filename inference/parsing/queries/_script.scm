; What JavaScript and TypeScript share.

(identifier) @variable
[(property_identifier) (private_property_identifier)] @member
(member_expression object: (_) @receiver property: (_) @member)
(pair key: (property_identifier) @member @key)
(object (method_definition name: (property_identifier) @member @key))
(pair_pattern key: (property_identifier) @member @key)
([(shorthand_property_identifier) (shorthand_property_identifier_pattern)] @variable @member @key
  (#set! shorthand "{key}: {value}"))
(import_statement (import_clause (named_imports (import_specifier name: (_) @variable @member !alias))) source: (_) @receiver)
(import_statement (import_clause (named_imports (import_specifier name: (_) @member alias: (_)))) source: (_) @receiver)
(export_specifier alias: (_) @none)
; CommonJS
(variable_declarator
  name: (object_pattern (shorthand_property_identifier_pattern) @variable @member)
  value: (call_expression function: (_) @_name arguments: (_ (string) @receiver) (#eq? @_name "require")))
(lexical_declaration (_ value: (call_expression function: (_) @_name (#eq? @_name "require")))) @import
(assignment_expression left: (_) @_name right: (object (shorthand_property_identifier) @variable)
  (#eq? @_name "module.exports"))
(export_statement (export_clause (export_specifier name: (_) @member)) source: (_) @receiver)

[
  (function_declaration) (function_expression) (generator_function_declaration) (generator_function)
  (arrow_function) (method_definition) (class_static_block)
] @function
(_ parameters: (_) body: (statement_block) @transparent)
[(statement_block) (for_statement) (for_in_statement) (catch_clause) (switch_body)] @scope
(class_declaration name: (_) @class.name (class_heritage)? @class.base) @class
(method_definition name: (computed_property_name) @outer)

(function_declaration name: (_) @define @outer)
(generator_function_declaration name: (_) @define @outer)
(class_declaration name: (_) @define @outer)
(function_expression name: (_) @define)
(generator_function name: (_) @define)
(class_body (method_definition name: [(property_identifier) (private_property_identifier)] @define @outer))
(assignment_expression left: (member_expression object: (this) property: (_) @define))
(variable_declarator name: (identifier) @define)
(variable_declaration (variable_declarator name: (_) @hoisted))
(arrow_function parameter: (_) @define)
(catch_clause parameter: (identifier) @define)
(for_in_statement kind: _ left: (identifier) @define)
(for_in_statement kind: "var" left: (_) @hoisted)
(shorthand_property_identifier_pattern) @define
(pair_pattern value: (identifier) @define)
(array_pattern (identifier) @define)
(rest_pattern (identifier) @define)
(assignment_pattern left: (identifier) @define)
(assignment_expression left: [(object_pattern) (array_pattern)] @assigned)
(for_in_statement !kind left: (_) @assigned)
(import_statement) @import
(import_clause (identifier) @define)
(namespace_import (identifier) @define)
(import_specifier name: (_) @define !alias)
(import_specifier alias: (_) @define)

(call_expression
  function: [(identifier) @callee (member_expression property: (_) @callee)]
  arguments: (arguments) @arguments)
(new_expression constructor: [(identifier) @callee (member_expression property: (_) @callee)] arguments: (_) @arguments)
(_ name: (_) @callee parameters: (formal_parameters) @parameters)
(variable_declarator name: (identifier) @callee value: (_ parameters: (formal_parameters) @parameters))
(class_declaration
  name: (_) @callee
  body: (_ (method_definition name: (_) @_name parameters: (_) @parameters (#eq? @_name "constructor"))))

(pair key: (_) @entry.key) @entry
(shorthand_property_identifier) @entry.key @entry @initialiser
(switch_case value: (_) @entry.key) @entry @arm
(import_specifier) @entry.key @entry

(pair key: (computed_property_name) @entry.key) @arm
(pair key: [(property_identifier) (string)] @entry.key) @initialiser
((pair key: (property_identifier) @entry.key) @variant (#match? @entry.key "^[A-Z]"))
