(class_declaration name: (_) @name) @define.class
(record_declaration name: (_) @name) @define.class
(interface_declaration name: (_) @name) @define.interface
(annotation_type_declaration name: (_) @name) @define.interface
(enum_declaration name: (_) @name) @define.type
(method_declaration name: (_) @name) @define.method
(constructor_declaration name: (_) @name) @define.method
(compact_constructor_declaration name: (_) @name) @define.method
(annotation_type_element_declaration name: (_) @name) @define.method
(constant_declaration (variable_declarator name: (_) @name value: (_) @body)) @define.constant
((field_declaration
  (modifiers) @_modifiers
  (variable_declarator name: (_) @name value: (_)? @body)) @define.constant
  (#match? @_modifiers "static\\s+final|final\\s+static"))

(superclass (_) @base)
(super_interfaces (type_list (_) @base))
(extends_interfaces (type_list (_) @base))
[(annotation) (marker_annotation)] @decorator
(lambda_expression) @closure
(enum_constant (class_body) @closure)
(object_creation_expression (class_body) @closure)

(package_declaration [(identifier) (scoped_identifier)] @package)
(import_declaration) @import

(identifier) @reference
(type_identifier) @type
(method_invocation name: (_) @call)
(object_creation_expression
  type: [(type_identifier) @new (generic_type (type_identifier) @new)])
(formal_parameter name: (_) @variable)
(variable_declarator name: (_) @variable)
(enhanced_for_statement name: (_) @variable)

[(line_comment) (block_comment)] @comment
[(string_literal) (character_literal)] @string
