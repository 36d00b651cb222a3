"""What a tree-sitter parse says about a file. A language is a query in `queries/`, and never code."""
