; grammar: java.language

(program) @shared
[(identifier) (type_identifier)] @variable
(method_invocation name: (_) @method)
(method_declaration name: (_) @method)
(method_invocation object: (_) @receiver name: (_) @member)
(field_access object: (_) @receiver field: (_) @member @field)
(field_declaration (variable_declarator name: (_) @field))
(method_reference . (_) @receiver (identifier) @member .)
(scoped_identifier (identifier) @none)
(import_declaration (scoped_identifier scope: (_) @receiver name: (_) @variable @member))
(element_value_pair key: (_) @none)

[(method_declaration) (constructor_declaration) (lambda_expression)] @function
[(block) (for_statement) (enhanced_for_statement) (catch_clause) (try_with_resources_statement) (switch_block)] @scope
(class_declaration name: (_) @class.name superclass: (_)? @class.base interfaces: (_)? @class.base) @class
(interface_declaration name: (_) @class.name) @class
(enum_declaration name: (_) @class.name) @class
(record_declaration name: (_) @class.name) @class
(object_creation_expression type: (_) @class.name (class_body) @class)

(class_declaration name: (_) @define @outer)
(interface_declaration name: (_) @define @outer)
(enum_declaration name: (_) @define @outer)
(record_declaration name: (_) @define @outer)
(method_declaration name: (_) @define @outer)
(variable_declarator name: (_) @define)
(local_variable_declaration (variable_declarator name: (_) @define @after))
(formal_parameter name: (_) @define)
(catch_formal_parameter name: (_) @define)
(enhanced_for_statement name: (_) @define value: (_) @after)
(resource name: (_) @define)
(instanceof_expression name: (_) @define)
(lambda_expression parameters: [(identifier) @define (inferred_parameters (identifier) @define)])
(enum_constant name: (_) @define)
(type_parameter (type_identifier) @define)
(import_declaration) @import
(import_declaration (scoped_identifier name: (_) @define) .)

(method_invocation name: (_) @callee arguments: (_) @arguments)
(object_creation_expression type: [(type_identifier) @callee (generic_type . (_) @callee)] arguments: (_) @arguments)
(_ name: (_) @callee parameters: (formal_parameters) @parameters)
(class_declaration name: (_) @callee body: (_ (constructor_declaration parameters: (_) @parameters)))

(switch_block_statement_group (switch_label (_) @entry.key)) @entry @arm
(switch_rule (switch_label (_) @entry.key)) @entry @arm
(enum_constant name: (_) @entry.key) @entry @variant
(field_declaration (variable_declarator name: (_) @entry.key)) @declared
(element_value_pair key: (_) @entry.key) @entry
