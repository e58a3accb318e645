(function_declaration name: (_) @name) @define.function
(method_declaration
  receiver: (parameter_list (parameter_declaration type: (_) @owner))
  name: (_) @name) @define.method
(type_spec name: (_) @name type: (struct_type (field_declaration_list) @body)) @define.class
(type_spec name: (_) @name type: (interface_type "{" @body)) @define.interface
(type_spec name: (_) @name) @define.type
(type_alias name: (_) @name) @define.type
(type_spec type: (interface_type (method_elem name: (_) @name) @define.method))
((const_spec (identifier) @name) @define.constant (#not-eq? @name "_"))
((var_spec (identifier) @name) @define.variable (#not-eq? @name "_"))

(field_declaration !name type: (_) @mixin)
(interface_type (type_elem . [(type_identifier) (qualified_type)] @mixin .))
(func_literal) @closure

(package_clause (package_identifier) @package)
(import_spec) @import

(identifier) @reference
(selector_expression field: (_) @reference)
(type_identifier) @type
(call_expression function: [(identifier) @call (selector_expression field: (_) @call)])
(composite_literal type: [(type_identifier) @new (qualified_type name: (_) @new)])
(keyed_element . (literal_element (identifier) @ignore))
(parameter_declaration (identifier) @variable)
(variadic_parameter_declaration (identifier) @variable)
(var_spec (identifier) @variable)
(short_var_declaration left: (expression_list (identifier) @variable))
(range_clause left: (expression_list (identifier) @variable))

(comment) @comment
[(interpreted_string_literal) (raw_string_literal) (rune_literal)] @string
