(class name: (_) @name) @define.class
(module name: (_) @name) @define.module
(method name: (_) @name) @define.function
(singleton_method name: (_) @name) @define.method
(assignment left: (constant) @name right: (_) @body) @define.constant

(superclass [(constant) (scope_resolution)] @base)
((call !receiver
  method: (identifier) @_f
  arguments: (argument_list [(constant) (scope_resolution)] @mixin))
  (#any-of? @_f "include" "extend" "prepend"))

((call !receiver method: (identifier) @_f) @import
  (#any-of? @_f "require" "require_relative" "load" "autoload"))
((body_statement (identifier) @visibility) (#any-of? @visibility "private" "public" "protected"))

(constant) @reference
; Any bare name that is not a variable is a call.
(identifier) @call
(method_parameters [(identifier) @variable (_ name: (identifier) @variable)])
(block_parameters (identifier) @variable)
(lambda_parameters (identifier) @variable)
(left_assignment_list (identifier) @variable)
(assignment left: (identifier) @variable)
(operator_assignment left: (identifier) @variable)
((call receiver: [(constant) @new (scope_resolution name: (_) @new)] method: (_) @ignore)
  (#eq? @ignore "new"))

(comment) @comment
[(string) (heredoc_body) (regex)] @string
