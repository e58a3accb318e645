(class_declaration name: (_) @name) @define.class
(interface_declaration name: (_) @name) @define.interface
(trait_declaration name: (_) @name) @define.interface
(enum_declaration name: (_) @name) @define.type
(function_definition name: (_) @name) @define.function
(method_declaration name: (_) @name) @define.method
(const_declaration (const_element . (name) @name "=" @body)) @define.constant
((function_call_expression
  function: (name) @_f
  arguments: (arguments . (argument (string (string_content) @name)) . (argument) @body)) @define.constant
  (#eq? @_f "define"))

(base_clause [(name) (qualified_name)] @base)
(class_interface_clause [(name) (qualified_name)] @base)
(use_declaration [(name) (qualified_name)] @mixin)
(attribute_list) @decorator
[(anonymous_function) (arrow_function) (anonymous_class)] @closure

(namespace_definition name: (_) @package)
[(namespace_use_declaration) (require_expression) (require_once_expression) (include_expression)
 (include_once_expression)] @import

(name) @reference
(named_type [(name) @type (qualified_name (name) @type)])
(function_call_expression function: [(name) @call (qualified_name (name) @call)])
(member_call_expression name: (name) @call)
(nullsafe_member_call_expression name: (name) @call)
(scoped_call_expression name: (name) @call)
(object_creation_expression [(name) @new (qualified_name (name) @new)])
(variable_name (name) @ignore)
(namespace_name (name) @ignore)

(comment) @comment
[(string) (encapsed_string) (heredoc) (nowdoc)] @string
