; grammar: python.language

(identifier) @variable
(attribute object: (_) @receiver attribute: (identifier) @member)
(dotted_name (identifier) @receiver . (identifier) @member)
(keyword_argument name: (identifier) @keyword)
(keyword_pattern . (identifier) @keyword)
(import_from_statement module_name: (dotted_name (identifier) @none))
(relative_import (dotted_name (identifier) @none))
(aliased_import name: (dotted_name (identifier) @none))
(import_from_statement module_name: (_) @receiver name: (dotted_name (identifier) @variable @member))
(import_from_statement module_name: (_) @receiver name: (aliased_import name: (dotted_name (identifier) @member)))
; These strings are code.
((type (string) @variable) (#set! after "[^.]"))
((assignment left: (identifier) @_all right: (_ (string) @variable)) (#eq? @_all "__all__") (#set! after "^."))

[(function_definition) (lambda)] @function
(class_definition name: (_) @class.name superclasses: (_)? @class.base) @class @hidden
[(list_comprehension) (set_comprehension) (dictionary_comprehension) (generator_expression)] @scope

; Each of these is evaluated before its function, class or comprehension is entered.
(default_parameter value: (_) @outer)
(typed_default_parameter value: (_) @outer)
(typed_default_parameter type: (_) @outer)
(typed_parameter type: (_) @outer)
(function_definition return_type: (_) @outer)
(class_definition superclasses: (_) @outer)
(list_comprehension body: (_) . (comment)* . (for_in_clause right: (_) @outer))
(set_comprehension body: (_) . (comment)* . (for_in_clause right: (_) @outer))
(dictionary_comprehension body: (_) . (comment)* . (for_in_clause right: (_) @outer))
(generator_expression body: (_) . (comment)* . (for_in_clause right: (_) @outer))

(function_definition name: (_) @define @outer)
(class_definition name: (_) @define @outer)
(parameters (identifier) @define)
(lambda_parameters (identifier) @define)
(default_parameter name: (_) @define)
(typed_default_parameter name: (_) @define)
(typed_parameter (identifier) @define)
(list_splat_pattern (identifier) @define)
(dictionary_splat_pattern (identifier) @define)
(pattern_list (identifier) @define)
(tuple_pattern (identifier) @define)
(list_pattern (identifier) @define)
(assignment left: [(identifier) @define (attribute attribute: (_) @define)])
(augmented_assignment left: (identifier) @define)
(for_statement left: (identifier) @define)
(for_in_clause left: (identifier) @define)
(named_expression name: (_) @define @hoisted)
(as_pattern_target [(identifier) @define (tuple (identifier) @define) (list (identifier) @define)])
(as_pattern (case_pattern) (identifier) @define)
(case_pattern (dotted_name . (identifier) @define .))
(keyword_pattern (dotted_name . (identifier) @define .))
(splat_pattern (identifier) @define)
(type_alias_statement left: (type (identifier) @define))
(global_statement (identifier) @define @global)
(nonlocal_statement (identifier) @define @nonlocal)
[(import_statement) (import_from_statement)] @import
(import_statement name: (dotted_name . (identifier) @variable @member @define))
(import_from_statement name: (dotted_name (identifier) @define))
(aliased_import alias: (_) @define)

(call function: [(identifier) @callee (attribute attribute: (_) @callee)] arguments: (argument_list) @arguments)
(class_pattern . (dotted_name (identifier) @callee .)) @arguments
(function_definition name: (_) @callee parameters: (_) @parameters)
(class_definition
  name: (_) @callee
  body: (block (function_definition name: (_) @_name parameters: (_) @parameters (#eq? @_name "__init__"))))

(pair key: (_) @entry.key) @entry
(keyword_argument name: (_) @entry.key) @entry
(parameters (identifier) @entry.key @entry)
(case_clause . (case_pattern) @entry.key . (block)) @entry

(case_clause . (case_pattern) @entry.key) @arm
(pair key: (attribute) @entry.key) @arm
(pair key: (string) @entry.key) @initialiser
(expression_statement (assignment left: (identifier) @entry.key type: (_))) @declared @record
((expression_statement (assignment left: (identifier) @entry.key !type)) @variant (#match? @entry.key "^[A-Z]"))
