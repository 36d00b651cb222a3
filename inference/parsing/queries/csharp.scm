; grammar: c_sharp.language

(compilation_unit) @shared
[(identifier) (implicit_parameter)] @variable
(member_access_expression expression: _ @receiver name: [(identifier) @member (generic_name (identifier) @member)])
(conditional_access_expression condition: (_) @receiver (member_binding_expression name: (identifier) @member))
(qualified_name qualifier: (_) @receiver name: (identifier) @member)
(object_creation_expression type: (_) @receiver initializer: (_ (assignment_expression left: (identifier) @member)))
(argument name: (_) @keyword)
(anonymous_object_creation_expression (identifier) @member @key . "=")
((anonymous_object_creation_expression ["{" ","] . (identifier) @variable @member @key . ["," "}"])
  (#set! shorthand "{key} = {value}"))

[(method_declaration) (constructor_declaration) (local_function_statement) (lambda_expression)] @function
[(block) (for_statement) (foreach_statement) (catch_clause) (using_statement) (switch_expression_arm)] @scope
(class_declaration name: (_) @class.name (base_list)? @class.base) @class
(struct_declaration name: (_) @class.name (base_list)? @class.base) @class
(record_declaration name: (_) @class.name (base_list)? @class.base) @class
(interface_declaration name: (_) @class.name) @class
(enum_declaration name: (_) @class.name) @class

(class_declaration name: (_) @define @outer)
(struct_declaration name: (_) @define @outer)
(record_declaration name: (_) @define @outer)
(interface_declaration name: (_) @define @outer)
(enum_declaration name: (_) @define @outer)
(method_declaration name: (_) @define @outer)
(local_function_statement name: (_) @define @outer)
(property_declaration name: (_) @define)
(enum_member_declaration name: (_) @define)
(variable_declarator name: (_) @define)
(parameter name: (_) @define)
(implicit_parameter) @define
(type_parameter name: (_) @define)
(foreach_statement left: (identifier) @define right: (_) @after)
(catch_declaration name: (_) @define)
(declaration_pattern name: (_) @define)
(declaration_expression name: (_) @define)
(parenthesized_variable_designation (identifier) @define)

(invocation_expression
  function: [(identifier) @callee (member_access_expression name: (identifier) @callee)]
  arguments: (_) @arguments)
(object_creation_expression type: (identifier) @callee arguments: (_) @arguments)
(_ name: (_) @callee parameters: (parameter_list) @parameters)
(class_declaration name: (_) @callee body: (_ (constructor_declaration parameters: (_) @parameters)))

(argument name: (_) @entry.key) @entry
(switch_section (constant_pattern) @entry.key) @entry @arm
(switch_expression_arm . (constant_pattern) @entry.key) @entry @arm
(enum_member_declaration name: (_) @entry.key) @entry @variant
(field_declaration (_ (variable_declarator name: (_) @entry.key))) @declared
(initializer_expression (assignment_expression left: (_) @entry.key) @entry)
