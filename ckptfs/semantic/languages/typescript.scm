(abstract_class_declaration name: (_) @name) @define.class
(interface_declaration name: (_) @name) @define.interface
(type_alias_declaration name: (_) @name value: (_) @body) @define.type
(enum_declaration name: (_) @name) @define.type
(internal_module name: (_) @name) @define.module
(function_signature name: (_) @name) @define.function
(abstract_method_signature name: (_) @name) @define.method
(class_body (method_signature name: (_) @name) @define.method)
(interface_body (method_signature name: (_) @name) @define.method)
(public_field_definition
  name: (_) @name
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @define.method
(ambient_declaration (lexical_declaration "const"
  (variable_declarator name: (identifier) @name) @define.constant))
(ambient_declaration (statement_block (lexical_declaration "const"
  (variable_declarator name: (identifier) @name) @define.constant)))
(export_statement (lexical_declaration "const"
  (variable_declarator name: (identifier) @name !value) @define.constant))

(extends_clause value: [(identifier) (member_expression)] @base)
(implements_clause (_) @base)
(extends_type_clause type: (_) @base)

(type_identifier) @type
(required_parameter pattern: (identifier) @variable)
(optional_parameter pattern: (identifier) @variable)
(interface_body "," @layout)
(object_type "," @layout)
(union_type . "|" @layout)
