(function_item name: (_) @name) @define.function
(function_signature_item name: (_) @name) @define.function
(macro_definition name: (_) @name ["{" "(" "["] @body) @define.function
(struct_item name: (_) @name) @define.class
(union_item name: (_) @name) @define.class
(trait_item name: (_) @name) @define.interface
(enum_item name: (_) @name) @define.type
(type_item name: (_) @name) @define.type
(associated_type name: (_) @name) @define.type
(const_item name: (_) @name value: (_)? @body) @define.constant
(static_item name: (_) @name value: (_)? @body) @define.constant
(mod_item name: (_) @name body: (_)) @define.module
(impl_item
  type: [(type_identifier) @name
         (primitive_type) @name
         (scoped_type_identifier name: (_) @name)
         (generic_type type: [(type_identifier) @name (scoped_type_identifier name: (_) @name)])
         (reference_type type: [(type_identifier) @name
                                (primitive_type) @name
                                (generic_type type: (type_identifier) @name)])
         (dynamic_type trait: (type_identifier) @name)
         (tuple_type) @name
         (array_type) @name
         (unit_type) @name]) @define.scope

(impl_item trait: (_) @base)
(trait_item bounds: (trait_bounds [(type_identifier) (scoped_type_identifier) (generic_type)] @base))
(attribute_item) @decorator
(closure_expression) @closure

[(use_declaration) (extern_crate_declaration) (mod_item !body)] @import

(identifier) @reference
(type_identifier) @type
(call_expression
  function: [(identifier) @call
             (scoped_identifier name: (_) @call)
             (field_expression field: (field_identifier) @call)])
(generic_function
  function: [(identifier) @call
             (scoped_identifier name: (_) @call)
             (field_expression field: (field_identifier) @call)])
(macro_invocation macro: [(identifier) @call (scoped_identifier name: (_) @call)])
; A macro's arguments are not parsed, but a name before parentheses is nearly always a call.
(token_tree (identifier) @call . (token_tree . "("))
(struct_expression name: [(type_identifier) @new (scoped_type_identifier name: (_) @new)])
(parameter pattern: (identifier) @variable)
(let_declaration pattern: (identifier) @variable)
(closure_parameters (identifier) @variable)
(for_expression pattern: (identifier) @variable)

[(line_comment) (block_comment)] @comment
[(string_literal) (raw_string_literal) (char_literal)] @string
