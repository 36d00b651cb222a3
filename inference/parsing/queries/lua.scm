; grammar: lua.language

(chunk) @shared
(identifier) @variable
(dot_index_expression table: (_) @receiver field: (_) @member)
(method_index_expression table: (_) @receiver method: (_) @member)
(field name: (identifier) @member @key)
(field "[" name: (identifier) @variable)

[(function_declaration) (function_definition)] @function
[(for_statement) (repeat_statement) (block)] @scope
(repeat_statement body: (_) @transparent)
(function_declaration name: (method_index_expression table: (_) @class.name)) @class

(function_declaration name: (_) @outer)
(function_declaration "local" name: (identifier) @define)
(function_declaration . "function" name: (identifier) @define @toplevel)
(function_declaration name: [(dot_index_expression field: (_) @define) (method_index_expression method: (_) @define)])
(parameters (identifier) @define)
(for_numeric_clause name: (_) @define) @after
(for_generic_clause (variable_list (identifier) @define)) @after
(variable_declaration (variable_list (identifier) @define @shadows)) @after
(variable_declaration (assignment_statement (variable_list (identifier) @define @shadows))) @after
(chunk (assignment_statement (variable_list (identifier) @define @toplevel)))
(assignment_statement (variable_list (dot_index_expression field: (_) @define)))

(function_call
  name: [(identifier) @callee (dot_index_expression field: (_) @callee) (method_index_expression method: (_) @callee)]
  arguments: (_) @arguments)
(function_declaration
  name: [(identifier) @callee (dot_index_expression field: (_) @callee) (method_index_expression method: (_) @callee)]
  parameters: (_) @parameters)

(field name: (_) @entry.key) @entry
