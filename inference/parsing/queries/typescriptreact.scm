; grammar: typescript.language_tsx
; inherits: _script _types _jsx
