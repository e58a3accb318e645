; What JavaScript and TypeScript share.
(class_declaration name: (_) @name) @define.class
(variable_declarator name: (identifier) @name value: (class body: (_) @body)) @define.class
(export_statement "default" @name value: (class body: (_) @body)) @define.class
(assignment_expression right: (class name: (_) @name) @define.class)
(function_declaration name: (_) @name) @define.function
(generator_function_declaration name: (_) @name) @define.function
(method_definition name: (_) @name) @define.method
(variable_declarator
  name: (identifier) @name
  value: [(arrow_function body: (_) @body)
          (function_expression body: (_) @body)
          (generator_function body: (_) @body)]) @define.function
(export_statement
  "default" @name
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @define.function
(pair
  key: (property_identifier) @name
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @define.method
((assignment_expression
  left: (member_expression) @_target
  right: (function_expression name: (_) @name body: (_) @body)) @define.function
  (#eq? @_target "module.exports"))
((assignment_expression
  left: (member_expression object: (_) @_owner property: (_) @name)
  right: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @define.function
  (#match? @_owner "^(module\\.)?exports$"))
(program (expression_statement
  (assignment_expression
    left: (member_expression object: [(identifier) (member_expression)] @owner property: (_) @name)
    right: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @define.method
  (#not-eq? @owner "module")))
(program (lexical_declaration "const"
  (variable_declarator name: (identifier) @name value: (_) @body) @define.constant
  (#not-match? @body "^require\\(")))
(export_statement (lexical_declaration "const"
  (variable_declarator name: (identifier) @name value: (_) @body) @define.constant))

(decorator) @decorator
[(arrow_function) (function_expression) (generator_function)] @closure

(import_statement) @import
(export_statement source: (_)) @import
(call_expression function: (import)) @import
((call_expression function: (identifier) @_f) @import (#eq? @_f "require"))
(export_statement !source (export_clause (export_specifier name: (_) @exported)))
(export_statement !source (export_clause (export_specifier alias: (_) @export)))
(export_statement value: (identifier) @exported @default)
(export_statement "default" @export)
(export_statement "default" declaration: (_ name: (_) @default))
((assignment_expression
  left: (member_expression) @_target
  right: [(identifier) @exported @default
          (function_expression name: (_) @exported @default)
          (class name: (_) @exported @default)
          (object [(shorthand_property_identifier) @exported
                   (method_definition name: (_) @exported)
                   (pair key: (_) @exported)])])
  (#eq? @_target "module.exports"))
((assignment_expression left: (member_expression object: (_) @_owner property: (_) @exported))
  (#match? @_owner "^(module\\.)?exports$"))

[(identifier) (shorthand_property_identifier)] @reference
(member_expression property: (_) @reference)
(call_expression function: [(identifier) @call (member_expression property: (_) @call)])
(new_expression constructor: [(identifier) @new (member_expression property: (_) @new)])
(variable_declarator
  name: (identifier) @variable
  value: (_) @_value
  (#not-match? @_value "^(async\\s*)?(function|class|\\([^()]*\\)\\s*(:|=>)|\\w+\\s*=>)"))
(variable_declarator name: (identifier) @variable !value)
(arrow_function parameter: (identifier) @variable)
(shorthand_property_identifier_pattern) @variable
(array_pattern (identifier) @variable)
(for_in_statement left: (identifier) @variable)

[(comment) (hash_bang_line)] @comment
[(string) (template_string) (regex)] @string
(arrow_function parameters: (formal_parameters ["(" ")"] @layout))
(return_statement (parenthesized_expression ["(" ")"] @layout))
