; grammar: cpp.language
; inherits: c

(namespace_identifier) @variable
(qualified_identifier scope: (_) @receiver name: [(identifier) (type_identifier)] @member)
(field_declaration declarator: [(field_identifier) @variable (_ (field_identifier) @variable)])
(function_declarator declarator: (field_identifier) @variable)

(lambda_expression) @function
[(for_range_loop) (if_statement) (while_statement) (catch_clause)] @scope
(class_specifier name: (_) @class.name (base_class_clause)? @class.base body: (_) @class)
; A method that is defined outside its class sees that class's members.
(function_definition (function_declarator (qualified_identifier scope: (_) @class.name))) @class
(function_definition (_ (function_declarator (qualified_identifier scope: (_) @class.name)))) @class

(class_specifier name: (_) @define body: (_))
(alias_declaration name: (_) @define)
(reference_declarator [(identifier) (field_identifier)] @define)
(structured_binding_declarator (identifier) @define)

(call_expression function: (qualified_identifier name: (identifier) @callee) arguments: (_) @arguments)
(function_declarator declarator: (qualified_identifier name: (identifier) @callee) parameters: (_) @parameters)
