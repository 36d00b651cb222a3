"""What the rest of the project says: passages from open files, and n-grams from all of them."""
