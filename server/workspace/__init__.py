"""The one owner of what the model may read: documents, folders, permission and retrieval."""
