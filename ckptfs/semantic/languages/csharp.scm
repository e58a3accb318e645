(class_declaration name: (_) @name) @define.class
(struct_declaration name: (_) @name) @define.class
(record_declaration name: (_) @name) @define.class
(interface_declaration name: (_) @name) @define.interface
(enum_declaration name: (_) @name) @define.type
(delegate_declaration name: (_) @name) @define.type
(method_declaration name: (_) @name) @define.method
(constructor_declaration name: (_) @name) @define.method
(destructor_declaration name: (_) @name) @define.method
(operator_declaration "operator" @prefix operator: _ @name) @define.method
(conversion_operator_declaration "operator" @prefix type: (_) @name) @define.method
(local_function_statement name: (_) @name) @define.function
((field_declaration
  (modifier) @_modifier
  (variable_declaration (variable_declarator name: (_) @name "=" @body))) @define.constant
  (#eq? @_modifier "const"))

(base_list [(identifier) (qualified_name) (generic_name) (primary_constructor_base_type)] @base)
(attribute_list) @decorator
[(lambda_expression) (anonymous_method_expression) (accessor_declaration)] @closure

(namespace_declaration name: (_) @package)
(file_scoped_namespace_declaration name: (_) @package)
(using_directive) @import

(identifier) @reference
(parameter type: (identifier) @type)
(variable_declaration type: (identifier) @type)
(method_declaration returns: (identifier) @type)
(property_declaration type: (identifier) @type)
(type_argument_list (identifier) @type)
(invocation_expression
  function: [(identifier) @call
             (generic_name (identifier) @call)
             (member_access_expression name: [(identifier) @call (generic_name (identifier) @call)])
             (conditional_access_expression (member_binding_expression name: (identifier) @call))])
(object_creation_expression
  type: [(identifier) @new (generic_name (identifier) @new) (qualified_name name: (identifier) @new)])
(property_declaration name: (_) @ignore)
(enum_member_declaration name: (_) @ignore)
(parameter name: (_) @variable)
(variable_declarator name: (_) @variable)

(comment) @comment
[(string_literal) (verbatim_string_literal) (raw_string_literal) (interpolated_string_expression)
 (character_literal)] @string
