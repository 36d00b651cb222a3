; grammar: c.language

(translation_unit) @shared
[(identifier) (type_identifier)] @variable
(field_identifier) @member
(field_expression argument: (_) @receiver field: (_) @member)
; A macro's body is not parsed.
((preproc_arg) @variable (#set! after "^(?:[^\"]|\"[^\"]*\")*(?<![.>])"))

[(function_definition) (preproc_function_def)] @function
(function_definition body: (_) @transparent)
[(compound_statement) (for_statement)] @scope
; A prototype's parameters reach no further than its brackets.
(declaration (function_declarator parameters: (_) @scope))
(declaration (_ (function_declarator parameters: (_) @scope)))
(field_declaration (function_declarator parameters: (_) @scope))
(struct_specifier name: (_) @class.name body: (_) @class)
(type_definition type: (struct_specifier body: (_) @class) declarator: (type_identifier) @class.name)

(_ declarator: [(identifier) (field_identifier) (type_identifier)] @define)
(compound_statement (declaration (init_declarator declarator: (identifier) @define @after)))
(function_definition (function_declarator declarator: (_) @outer))
(function_definition (_ (function_declarator declarator: (_) @outer)))
(struct_specifier name: (_) @define body: (_))
(enum_specifier name: (_) @define body: (_))
(enumerator name: (_) @define)
(preproc_def name: (_) @define)
(preproc_function_def name: (_) @define @outer)
(preproc_params (identifier) @define)

(call_expression function: [(identifier) @callee (field_expression field: (_) @callee)] arguments: (_) @arguments)
(function_declarator declarator: [(identifier) (field_identifier)] @callee parameters: (_) @parameters)

(case_statement value: (_) @entry.key) @entry @arm
(initializer_pair designator: (_) @entry.key) @entry
(enumerator name: (_) @entry.key) @entry @variant
