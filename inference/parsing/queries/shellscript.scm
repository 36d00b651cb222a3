; grammar: bash.language

(variable_name) @variable
(command_name (word) @method)
(function_definition name: (_) @method)
; This sets the environment of one command.
(command (variable_assignment name: (_) @none))
((command name: (_) @_read argument: (word) @variable @define @toplevel) (#eq? @_read "read"))
(subscript index: (word) @variable)
(c_style_for_statement (_ (word) @variable))

(function_definition) @function

(function_definition name: (_) @define @toplevel)
(variable_assignment name: (variable_name) @define @toplevel)
(for_statement variable: (_) @define @toplevel)
(declaration_command ["local" "declare" "typeset"] [(variable_name) @define @local (_ name: (_) @define @local)])

(case_item value: (_) @entry.key) @entry
