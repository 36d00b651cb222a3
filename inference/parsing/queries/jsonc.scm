; grammar: json.language
; inherits: json
