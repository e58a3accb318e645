(function_definition
  declarator: [
    (function_declarator declarator: [(identifier) @name (parenthesized_declarator (identifier) @name)])
    (pointer_declarator declarator: (function_declarator declarator: (identifier) @name))
    (pointer_declarator declarator: (pointer_declarator
      declarator: (function_declarator declarator: (identifier) @name)))]
  body: (compound_statement)) @define.function
; TEST(name) { }
(function_definition
  type: (type_identifier) @name
  declarator: (parenthesized_declarator (identifier))) @define.function
(preproc_function_def name: (_) @name value: (_)? @body) @define.function
(preproc_def name: (_) @name value: (_)? @body) @define.constant
(struct_specifier name: (_) @name body: (_)) @define.class
(union_specifier name: (_) @name body: (_)) @define.class
(enum_specifier name: (_) @name body: (_)) @define.type
(type_definition
  type: (_ body: (_) @body)?
  declarator: [
    (type_identifier) @name
    (primitive_type) @name
    (pointer_declarator declarator: (type_identifier) @name)
    (array_declarator declarator: (type_identifier) @name)
    (function_declarator declarator: (type_identifier) @name)
    (function_declarator
      declarator: (parenthesized_declarator (pointer_declarator declarator: (_) @name)))
    (pointer_declarator declarator: (function_declarator
      declarator: (parenthesized_declarator (pointer_declarator declarator: (_) @name))))
  ]) @define.type
((declaration
  (type_qualifier) @_qualifier
  declarator: (init_declarator
    declarator: [(identifier) @name (array_declarator declarator: (identifier) @name)]
    value: (_) @body)) @define.constant
  (#any-of? @_qualifier "const" "constexpr"))

(preproc_include) @import

(identifier) @reference
(type_identifier) @type
(call_expression function: [(identifier) @call (field_expression field: (field_identifier) @call)])
(function_declarator declarator: (identifier) @ignore)
(parameter_declaration declarator: (identifier) @variable)
(declaration declarator: (identifier) @variable)
(init_declarator declarator: (identifier) @variable)
(pointer_declarator declarator: (identifier) @variable)

(comment) @comment
[(string_literal) (char_literal)] @string
