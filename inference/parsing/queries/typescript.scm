; grammar: typescript.language_typescript
; inherits: _script _types
