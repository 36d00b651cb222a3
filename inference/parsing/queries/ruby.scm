; grammar: ruby.language

(program) @shared
(identifier) @variable
; As methods are, constants are seen from inside a method.
(constant) @method
[(instance_variable) (class_variable)] @member
(call method: (identifier) @method)
(call receiver: (_) @receiver method: (_) @member)
(scope_resolution scope: (_) @receiver name: (_) @member)
; A call with no arguments looks like a variable.
(method name: (_) @method @variable)
(singleton_method name: (_) @method @variable)
(argument_list (pair key: (hash_key_symbol) @keyword))
((pair key: (hash_key_symbol) !value) @variable (#set! shorthand "{key}: {value}"))

[(method) (singleton_method)] @function @sealed
[(block) (do_block) (lambda)] @scope
(class name: (_) @class.name superclass: (_)? @class.base) @class
(module name: (_) @class.name) @class

(method name: (_) @define @outer)
(singleton_method name: (_) @define @outer)
(class name: (constant) @define @outer)
(module name: (constant) @define @outer)
(method_parameters (identifier) @define)
(block_parameters (identifier) @define)
(lambda_parameters (identifier) @define)
(destructured_parameter (identifier) @define)
(optional_parameter name: (_) @define)
(keyword_parameter name: (_) @define)
(splat_parameter name: (_) @define)
(hash_splat_parameter name: (_) @define)
(block_parameter name: (_) @define)
(assignment left: [(constant) (instance_variable) (class_variable)] @define)
(assignment left: (identifier) @define @weak)
(operator_assignment left: (identifier) @define @weak)
(left_assignment_list (identifier) @define @weak)
(for pattern: (identifier) @define @weak)
(exception_variable (identifier) @define @weak)

(call method: (_) @callee arguments: (_) @arguments)
(_ name: (_) @callee parameters: (method_parameters) @parameters)

(pair key: (_) @entry.key) @entry
(when pattern: (_) @entry.key) @entry
