(class_definition name: (identifier) @name) @define.class
(function_definition name: (identifier) @name) @define.function
(type_alias_statement
  left: (type [(identifier) @name (generic_type (identifier) @name)])
  right: (_) @body) @define.type
((assignment left: (identifier) @name right: (_) @body) @define.constant
  (#match? @name "^_*[A-Z][A-Z0-9_]*$"))

(class_definition superclasses: (argument_list [(identifier) (attribute) (subscript)] @base))
(decorator) @decorator
(lambda) @closure

[(import_statement) (import_from_statement)] @import
((call function: [(identifier) @_f (attribute attribute: (identifier) @_f)]) @import
  (#eq? @_f "import_module"))
((assignment left: (identifier) @_all right: (_ (string (string_content) @export)))
  (#eq? @_all "__all__"))
((augmented_assignment left: (identifier) @_all right: (_ (string (string_content) @export)))
  (#eq? @_all "__all__"))

(identifier) @reference
(type [(identifier) @type (attribute attribute: (identifier) @type)])
(generic_type (identifier) @type)
(call function: [(identifier) @call (attribute attribute: (identifier) @call)])
(keyword_argument name: (identifier) @ignore)
(parameters (identifier) @variable)
(lambda_parameters (identifier) @variable)
(typed_parameter (identifier) @variable)
(default_parameter name: (identifier) @variable)
(typed_default_parameter name: (identifier) @variable)
(assignment left: (identifier) @variable)
(pattern_list (identifier) @variable)
(for_statement left: (identifier) @variable)
(for_in_clause left: (identifier) @variable)
(as_pattern_target (identifier) @variable)

(comment) @comment
(expression_statement . (string) @doc .)
(string) @string
(block) @block
; The comma of `(a,)` is not optional.
(tuple . "(" . (_) . "," @string . ")")
(line_continuation) @layout
(import_from_statement ["(" ")" ","] @layout)
(return_statement (parenthesized_expression ["(" ")"] @layout))
(assert_statement (parenthesized_expression ["(" ")"] @layout))
(assignment right: (parenthesized_expression ["(" ")"] @layout))
(keyword_argument value: (parenthesized_expression ["(" ")"] @layout))
(if_statement condition: (parenthesized_expression ["(" ")"] @layout))
(elif_clause condition: (parenthesized_expression ["(" ")"] @layout))
(while_statement condition: (parenthesized_expression ["(" ")"] @layout))
