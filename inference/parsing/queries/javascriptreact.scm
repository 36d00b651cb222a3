; grammar: javascript.language
; inherits: _script _jsx javascript
