; grammar: php.language_php

(program) @shared
; Functions, classes and constants are apart from variables.
(name) @method
(variable_name (name) @variable)
(member_access_expression object: (_) @receiver name: (name) @member @field)
(nullsafe_member_access_expression object: (_) @receiver name: (name) @member @field)
(member_call_expression object: (_) @receiver name: (name) @member)
(nullsafe_member_call_expression object: (_) @receiver name: (name) @member)
(scoped_call_expression scope: (_) @receiver name: (name) @member)
(scoped_property_access_expression scope: (_) @receiver name: (variable_name (name) @member @field))
(class_constant_access_expression . (_) @receiver (name) @member .)
(property_element name: (_ (name) @member @field))
(property_promotion_parameter name: (_ (name) @variable @member @field))
(method_declaration name: (_) @member)
(declaration_list (const_declaration (const_element . (name) @member)))
(argument name: (_) @keyword)

[(function_definition) (method_declaration) (anonymous_function)] @function @sealed
(arrow_function) @scope
(class_declaration name: (_) @class.name (base_clause)? @class.base (class_interface_clause)? @class.base) @class
(interface_declaration name: (_) @class.name) @class
(trait_declaration name: (_) @class.name) @class

(function_definition name: (_) @define @outer)
(method_declaration name: (_) @define @outer)
(class_declaration name: (_) @define @outer)
(interface_declaration name: (_) @define @outer)
(trait_declaration name: (_) @define @outer)
(const_element . (name) @define)
(property_element name: (_ (name) @define))
(formal_parameters (_ name: (_ (name) @define)))
(assignment_expression left: (variable_name (name) @define @weak))
(list_literal (variable_name (name) @define @weak))
(foreach_statement "as" [(variable_name (name) @define @weak) (_ (variable_name (name) @define @weak))])
(catch_clause name: (_ (name) @define @weak))
(static_variable_declaration name: (_ (name) @define))
(global_declaration (variable_name (name) @define @global))
(anonymous_function_use_clause [(variable_name (name) @define @nonlocal) (_ (variable_name (name) @define @nonlocal))])

(function_call_expression function: (name) @callee arguments: (_) @arguments)
(_ name: (name) @callee arguments: (arguments) @arguments)
(object_creation_expression (name) @callee (arguments) @arguments)
(_ name: (name) @callee parameters: (formal_parameters) @parameters)
(class_declaration
  name: (_) @callee
  body: (_ (method_declaration name: (_) @_name parameters: (_) @parameters (#eq? @_name "__construct"))))

(array_element_initializer . (_) @entry.key "=>") @entry
(case_statement value: (_) @entry.key) @entry
(argument name: (_) @entry.key) @entry
