(class_specifier name: (_) @name body: (_)) @define.class
(alias_declaration name: (_) @name) @define.type
(concept_definition name: (_) @name) @define.type
(function_definition
  declarator: [
    (function_declarator declarator: (_) @name)
    (pointer_declarator declarator: (function_declarator declarator: (_) @name))
    (pointer_declarator declarator: (pointer_declarator
      declarator: (function_declarator declarator: (_) @name)))
    (reference_declarator (function_declarator declarator: (_) @name))
    (operator_cast) @name]
  body: [(compound_statement) (try_statement)]) @define.function

(base_class_clause [(type_identifier) (qualified_identifier) (template_type)] @base)
(attribute_declaration) @decorator
(lambda_expression) @closure

(namespace_identifier) @reference
(call_expression
  function: [(qualified_identifier
               name: [(identifier) @call (qualified_identifier name: (identifier) @call)])
             (template_function name: (identifier) @call)])
(new_expression type: (type_identifier) @new)
(function_declarator declarator: (qualified_identifier name: (identifier) @ignore))
(reference_declarator (identifier) @variable)

(raw_string_literal) @string
