(field_definition
  property: (_) @name
  value: [(arrow_function body: (_) @body) (function_expression body: (_) @body)]) @define.method
(class_heritage [(identifier) (member_expression)] @base)
(formal_parameters [(identifier) @variable (assignment_pattern left: (identifier) @variable)])
